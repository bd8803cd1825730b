#include "analysis/walk.h"

#include <math.h>

#include "analysis/sprint.h"
#include "base/map.h"
#include "trace/block_stream.h"

/* Room for frames on all stacks together, which comes to 400 MB. A few bytes of a file can open any
 * number; a real 8 MB stack holds half a million. */
#define MOST_FRAMES (1U << 23)
#define NO_THREAD UINT32_MAX

struct stack {
    struct track track; /* its `now` stands still outside the selection */
    bool has_track;
    uint32_t occupant;           /* the thread on it, or NO_THREAD while it is suspended */
    VECTOR(struct frame) frames; /* the first is no frame, but the outermost one's caller */
    size_t shown;                /* how many of them the visitor has entered, with that first */
    uint64_t missing;            /* unknown frames, for all of which the second stands */
    uint64_t reached;            /* the tick of its last event, selected or not */
    uint64_t idle;               /* of the ticks up to `track.now`, those that do not count */
    uint64_t reads;              /* of the clock, so far */
    off_cpu_ledger ledger;
    /* While its thread is off the processor: PAYLOAD_BLOCKED or PAYLOAD_PREEMPTED, and since when,
     * by the clock and in ticks that count. */
    uint32_t away;
    uint64_t away_since, away_counted;
};

struct thread {
    struct stack *own, *current;
    bool selected;
};

struct walk {
    struct trace *trace;
    struct visitor *visitor;
    uint64_t from, until; /* the selected ticks; `until` is not one of them */
    bool raw, has_system_calls;
    uint32_t unknown_function;
    VECTOR(uint8_t) function_reads;
    VECTOR(struct thread) threads;
    struct map stack_places; /* from a stack's number to 1 + its place in `stacks` */
    VECTOR(struct stack *) stacks;
    size_t frame_room;
    uint32_t tracks;
    struct cursor long_deltas, operands;
};

const char *frame_end_name(enum frame_end end)
{
    static const char *const names[] = {
        [END_RETURNED] = "returned", [END_UNWOUND] = "unwound", [END_INFERRED] = "inferred",
        [END_CUT] = "cut",           [END_MISSING] = "missing", [END_OUTSIDE] = "continues",
    };
    return names[end];
}

static bool must_stop(const struct walk *walk)
{
    return walk->visitor->stop || walk->frame_room > MOST_FRAMES;
}

static void make_room_for_frame(struct walk *walk, struct stack *stack)
{
    walk->frame_room -= stack->frames.capacity;
    vector_reserve(&stack->frames, stack->frames.count + 1);
    walk->frame_room += stack->frames.capacity;
}

static void push_frame(struct walk *walk, struct stack *stack, uint32_t function, bool is_call)
{
    make_room_for_frame(walk, stack);
    vector_push(&stack->frames, (struct frame){.function = function, .is_call = is_call});
}

static void show_frames(struct walk *walk, struct stack *stack)
{
    while (stack->shown < stack->frames.count) {
        struct frame *frame = &stack->frames.items[stack->shown++];
        frame->reads = frame->is_call ? function_reads(walk->trace, frame->function) : 0;
        stack->reads += frame->reads;
        frame_start(frame, stack->track.now - stack->idle, stack->reads);
        walk->visitor->enter(walk->visitor, &stack->track, frame);
    }
}

static void open_frame(struct walk *walk, struct stack *stack, uint64_t function, bool is_call,
                       bool selected)
{
    walk->trace->damaged |= function >= walk->unknown_function;
    push_frame(walk, stack, MIN(function, walk->unknown_function), is_call && selected);
    if (selected)
        show_frames(walk, stack);
}

static void pop_frame(struct walk *walk, struct stack *stack, enum frame_end end)
{
    size_t depth = --stack->frames.count;
    if (depth >= stack->shown)
        return;
    stack->shown = depth;
    struct frame *frame = &stack->frames.items[depth];
    frame_finish(frame, end, stack->track.now - stack->idle, stack->reads);
    stack->track.off_cpu = ledger_close(&stack->ledger, depth);
    walk->visitor->leave(walk->visitor, &stack->track, frame);
    stack->track.off_cpu = (struct off_cpu){0};
}

/* Any sign of life ends an absence, since the kernel may have dropped the record of its end. */
static void end_absence(struct walk *walk, struct stack *stack)
{
    uint32_t away = stack->away;
    uint64_t ticks = stack->track.now - stack->idle - stack->away_counted;
    stack->away = 0;
    if (!away || !ticks)
        return;
    struct absence absence = {MAX(stack->away_since, walk->from),
                              {.blocked = away == PAYLOAD_BLOCKED ? ticks : 0,
                               .preempted = away == PAYLOAD_PREEMPTED ? ticks : 0}};
    ledger_charge(&stack->ledger, stack->shown - 1, absence.ticks);
    if (walk->visitor->absence)
        walk->visitor->absence(walk->visitor, &stack->track, &stack->frames.items[stack->shown - 1],
                               &absence);
}

static void close_frame(struct walk *walk, struct stack *stack, enum frame_end end)
{
    size_t depth = stack->frames.count - 1;
    if (depth == 0)
        walk->trace->damaged = true;
    else if (depth > 1 || !stack->missing || --stack->missing == 0)
        pop_frame(walk, stack, end);
}

static void close_all_frames(struct walk *walk, struct stack *stack, enum frame_end end)
{
    end_absence(walk, stack);
    while (stack->frames.count > 1)
        pop_frame(walk, stack, end);
    stack->missing = 0;
}

/* Lets the stack's thread run on it up to `tick`. Returns whether that moment is selected. */
static bool advance(struct walk *walk, struct stack *stack, uint64_t tick)
{
    uint64_t first = MAX(stack->reached, walk->from);
    tick = stack->reached = MAX(tick, stack->reached);
    if (!walk->threads.items[stack->occupant].selected || tick < first || first >= walk->until)
        return false;
    stack->idle += first - stack->track.now;
    stack->track.now = first;
    show_frames(walk, stack);
    stack->track.now = MIN(tick, walk->until);
    return tick < walk->until;
}

static void take_payload(struct walk *walk, struct stack *stack, bool selected)
{
    struct payload payload;
    if (!payload_read(&walk->operands, &payload))
        return;
    if (payload.type == PAYLOAD_BLOCKED || payload.type == PAYLOAD_PREEMPTED) {
        stack->away = payload.type;
        stack->away_since = stack->reached;
        stack->away_counted = stack->track.now - stack->idle;
    }
    if (selected && walk->visitor->payload)
        walk->visitor->payload(walk->visitor, &stack->track, vector_last(&stack->frames), &payload);
}

/* Takes any event, selected or not. */
static void take_event(struct walk *walk, struct stack *stack, unsigned symbol, unsigned delta)
{
    uint64_t elapsed = delta == DELTA_LONG ? cursor_varint(&walk->long_deltas) : delta;
    uint64_t counted = stack->track.now - stack->idle;
    uint64_t before = stack->reached;
    bool selected = advance(walk, stack, before + elapsed);
    struct cursor *operands = &walk->operands;
    if (stack->away && symbol != EVENT_PAUSE)
        end_absence(walk, stack);
    switch (symbol) {
    case EVENT_RETURN:
    case EVENT_UNWOUND:
    case EVENT_INFERRED:
    case EVENT_CUT:
        close_frame(walk, stack, selected ? symbol : END_OUTSIDE);
        break;
    case EVENT_ENTER_WIDE:
    case EVENT_INHERIT:
        open_frame(walk, stack, cursor_varint(operands), symbol == EVENT_ENTER_WIDE, selected);
        break;
    case EVENT_PAUSE:
        if (!walk->raw)
            stack->idle = stack->track.now - counted;
        if (selected && walk->visitor->pause)
            walk->visitor->pause(walk->visitor, &stack->track, MAX(before, walk->from));
        break;
    case EVENT_LOST: {
        uint64_t count = cursor_varint(operands);
        if (selected && walk->visitor->lose_events)
            walk->visitor->lose_events(walk->visitor, &stack->track, count);
        break;
    }
    case EVENT_PAYLOAD:
        take_payload(walk, stack, selected);
        break;
    default:
        if (symbol >= EVENT_ENTER)
            open_frame(walk, stack, symbol - EVENT_ENTER, true, selected);
        else
            walk->trace->damaged = true;
    }
}

/* The first of the events from `at` up to `end` that enters a system call, or else `end`. */
static size_t next_system_call(const struct walk *walk, const uint16_t *symbols, size_t at,
                               size_t end)
{
    for (; walk->has_system_calls && at < end; at++) {
        uint32_t function = MIN((uint32_t)symbols[at] - EVENT_ENTER, walk->unknown_function);
        if (function_has_flag(walk->trace, function, FUNCTION_SYSTEM_CALL))
            return at;
    }
    return end;
}

/* Takes events from `run->at` on for as long as they are plain. */
static void sprint(struct walk *walk, struct stack *stack, struct sprint *run)
{
    struct visitor *visitor = walk->visitor;
    struct frame *frames = stack->frames.items;
    run->top = vector_last(&stack->frames);
    run->floor = frames + MAX(stack->missing > 0, ledger_depth(&stack->ledger));
    run->ceiling = frames + stack->frames.capacity - 1;
    run->idle = stack->idle;
    run->reads = stack->reads;
    if (visitor->sprint)
        visitor->sprint(visitor, &stack->track, run);
    else
        sprint_with(run, &stack->track, visitor, visitor->enter, visitor->leave);
    stack->shown = stack->frames.count = run->top + 1 - frames;
    stack->reads = run->reads;
    stack->reached = stack->track.now;
}

static struct stack *stack_numbered(struct walk *walk, uint32_t number)
{
    uint64_t *place = map_insert(&walk->stack_places, number);
    if (!*place) {
        struct stack *stack = allocate(1, sizeof *stack);
        *stack = (struct stack){.track.stack = number, .occupant = NO_THREAD, .shown = 1};
        push_frame(walk, stack, NO_FUNCTION, false);
        vector_push(&walk->stacks, stack);
        *place = walk->stacks.count;
    }
    return walk->stacks.items[*place - 1];
}

static void finish_track_if_empty(struct walk *walk, struct stack *stack)
{
    if (!stack->has_track || stack->frames.count > 1)
        return;
    stack->has_track = false;
    if (walk->visitor->finish_track)
        walk->visitor->finish_track(walk->visitor, &stack->track);
}

/* Moves the thread to the stack of its run. The time since a stack was left does not count. */
static struct stack *change_stack(struct walk *walk, uint32_t id, const struct event_run *run)
{
    struct thread *thread = &walk->threads.items[id];
    struct stack *left = thread->current;
    /* Another thread may have taken over the stack, if its run came first in the file. */
    if (left && left->occupant == id) {
        if (left->track.stack == run->stack)
            return left;
        advance(walk, left, run->start);
        end_absence(walk, left);
        left->occupant = NO_THREAD;
        finish_track_if_empty(walk, left);
    }
    struct stack *stack = thread->current = stack_numbered(walk, run->stack);
    thread->own = thread->own ? thread->own : stack;
    finish_track_if_empty(walk, stack);
    if (!stack->has_track) {
        stack->has_track = true;
        stack->track.number = walk->tracks++;
        stack->track.thread = id;
        stack->track.is_own = stack == thread->own;
        stack->reached = 0;
    }
    stack->occupant = stack->track.runner = id;
    stack->reached = MAX(stack->reached, run->start);
    return stack;
}

/* Makes the stack as deep as the run says, after events were skipped or lost. */
static void match_depth(struct walk *walk, struct stack *stack, const struct event_run *run)
{
    if (stack->frames.count - 1 + (stack->missing ? stack->missing - 1 : 0) == run->depth)
        return;
    bool skipped = run->start >= walk->until;
    close_all_frames(walk, stack, skipped ? END_OUTSIDE : END_MISSING);
    walk->trace->damaged |= !skipped;
    stack->missing = run->depth;
    if (stack->missing)
        push_frame(walk, stack, walk->unknown_function, false);
}

static void take_run(struct walk *walk, const struct event_block *block,
                     const struct event_run *run, size_t first_event)
{
    uint32_t thread = MIN(run->thread, trace_unknown_thread(walk->trace));
    walk->trace->damaged |= thread == trace_unknown_thread(walk->trace);
    struct stack *stack = change_stack(walk, thread, run);
    advance(walk, stack, run->start);
    match_depth(walk, stack, run);
    bool all_selected = advance(walk, stack, run->start) && block->last_tick < walk->until;

    struct sprint events = {
        .symbols = block->symbols,
        .deltas = block->deltas,
        .at = first_event,
        .function_count = walk->unknown_function,
        .function_reads = walk->function_reads.items,
    };
    for (size_t end = first_event + run->events; events.at < end; events.at++) {
        if (events.count <= events.at)
            events.count = next_system_call(walk, events.symbols, events.at, end);
        /* With false times in the block, frames may be outside the selection after all. */
        if (all_selected && stack->shown == stack->frames.count && !stack->away)
            sprint(walk, stack, &events);
        if (events.at < end)
            take_event(walk, stack, events.symbols[events.at], events.deltas[events.at]);
    }
}

static void take_block(struct walk *walk, const struct event_block *block)
{
    walk->long_deltas = cursor_over(block->long_deltas, block->long_deltas_size);
    walk->operands = cursor_over(block->operands, block->operands_size);
    size_t first_event = 0;
    for (size_t i = 0; i < block->run_count && !must_stop(walk); i++) {
        take_run(walk, block, &block->runs[i], first_event);
        first_event += block->runs[i].events;
    }
    walk->trace->damaged |= walk->long_deltas.failed || walk->operands.failed;
}

/* Ends what the file leaves open: it stops there, or the selection does. */
static void finish_stacks(struct walk *walk)
{
    bool stopped_early = walk->until <= walk->trace->ticks;
    vector_each (stack, &walk->stacks) {
        if (stopped_early && (*stack)->occupant != NO_THREAD)
            advance(walk, *stack, walk->until);
        close_all_frames(walk, *stack, stopped_early ? END_OUTSIDE : END_MISSING);
        finish_track_if_empty(walk, *stack);
    }
}

static void take_blocks(struct walk *walk, struct progress *progress)
{
    struct block_stream *stream = block_stream_open(walk->trace, walk->until);
    struct streamed_block block;
    if (walk->trace->lead_in)
        take_block(walk, walk->trace->lead_in);
    while (!must_stop(walk) && !progress_is_cancelled(progress) &&
           block_stream_next(stream, &block)) {
        progress_update(progress, "reading calls", block.position, walk->trace->index.blocks.count);
        /* Any stack may have changed in what was lost. */
        if (block.follows_loss)
            vector_each (stack, &walk->stacks)
                close_all_frames(walk, *stack, END_MISSING);
        take_block(walk, block.events);
    }
    block_stream_close(stream);
    progress_finish(progress);
}

uint64_t trace_tick_at(const struct trace *trace, uint64_t ns)
{
    double tick = ceil((double)ns / trace_tick_ns(trace));
    return ns == SELECTION_NO_END || tick >= (double)INT64_MAX ? UINT64_MAX : (uint64_t)tick;
}

static void take_descriptions(struct walk *walk, const struct selection *selection)
{
    const struct descriptions *described = &walk->trace->described;
    vector_resize(&walk->threads, described->threads.count);
    vector_each (thread, &described->threads)
        walk->threads.items[thread->id].selected = !selection->tid || thread->tid == selection->tid;
    vector_resize(&walk->function_reads, described->functions.count);
    for (uint32_t function = 0; function < described->functions.count; function++) {
        walk->function_reads.items[function] = function_reads(walk->trace, function);
        walk->has_system_calls |= !walk->function_reads.items[function];
    }
    walk->unknown_function = trace_unknown_function(walk->trace);
}

struct error *walk_trace(struct trace *trace, const struct selection *selection,
                         struct visitor *visitor, struct progress *progress)
{
    struct walk walk = {
        .trace = trace,
        .visitor = visitor,
        .from = trace_tick_at(trace, selection->from_ns),
        .until = trace_tick_at(trace, selection->to_ns),
        .raw = selection->raw,
    };
    do {
        take_descriptions(&walk, selection);
        take_blocks(&walk, progress);
    } while (visitor->await_blocks && !must_stop(&walk) && !progress_is_cancelled(progress) &&
             visitor->await_blocks(visitor));
    if (!must_stop(&walk))
        finish_stacks(&walk);

    vector_each (stack, &walk.stacks) {
        vector_free(&(*stack)->frames);
        vector_free(&(*stack)->ledger);
        free(*stack);
    }
    vector_free(&walk.stacks);
    vector_free(&walk.threads);
    vector_free(&walk.function_reads);
    map_free(&walk.stack_places);
    if (walk.frame_room > MOST_FRAMES)
        return error_hint(error_new("%s has too many frames open at once: there is room for %u",
                                    trace->path, MOST_FRAMES),
                          "read an earlier part with --to, or record without the recursive "
                          "function (-x)");
    return NULL;
}
