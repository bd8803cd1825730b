#include "analysis/walk.h"

#include <math.h>

#include "analysis/cost.h"
#include "analysis/sprint.h"
#include "base/keyed.h"
#include "trace/event_cursor.h"

/* Room for frames on all stacks together, which comes to 400 MB. A few bytes of a file can open any
 * number; a real 8 MB stack holds half a million. */
#define MOST_FRAMES (1U << 23)
#define NO_THREAD UINT32_MAX

/* The time that a frame spends off the processor, or that samples find in its probes. Few frames
 * have any, so it is kept beside a stack and not in it, and plain calls pay nothing. */
struct ledger_entry {
    size_t depth;
    struct off_cpu ticks;
    uint64_t probe_ns, probe_samples;
};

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
    VECTOR(struct ledger_entry) ledger; /* the outermost first */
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
    KEYED(struct stack *) stacks; /* by number */
    size_t frame_room;
    uint32_t tracks;

    struct event_cursor cursor;
    bool is_block_selected; /* up to its end */
    struct stack *stack;    /* of the run at hand, or NULL */
    size_t system_call;     /* no event of the block from the one at hand up to this enters one */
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

/* Of the innermost frame with an entry, or 0. */
static size_t ledger_depth(const struct stack *stack)
{
    return stack->ledger.count ? vector_last(&stack->ledger)->depth : 0;
}

/* Charges the innermost frame that is shown, if there is one. */
static void charge(struct stack *stack, struct ledger_entry more)
{
    size_t depth = stack->shown - 1;
    if (!depth)
        return;
    if (ledger_depth(stack) != depth)
        vector_push(&stack->ledger, (struct ledger_entry){.depth = depth});
    off_cpu_add(&vector_last(&stack->ledger)->ticks, more.ticks);
    vector_last(&stack->ledger)->probe_ns += more.probe_ns;
    vector_last(&stack->ledger)->probe_samples += more.probe_samples;
}

static void pop_frame(struct walk *walk, struct stack *stack, enum frame_end end)
{
    size_t depth = --stack->frames.count;
    if (depth >= stack->shown)
        return;
    stack->shown = depth;
    struct frame *frame = &stack->frames.items[depth];
    frame_finish(frame, end, stack->track.now - stack->idle, stack->reads);
    struct ledger_entry rare = {0};
    if (ledger_depth(stack) == depth) {
        rare = vector_pop(&stack->ledger);
        charge(stack, rare);
    }
    stack->track.off_cpu = rare.ticks;
    if (rare.probe_samples)
        stack->track.excess_ns =
            cost_excess_ns(walk->trace, frame, rare.probe_ns, rare.probe_samples);
    walk->visitor->leave(walk->visitor, &stack->track, frame);
    stack->track.off_cpu = (struct off_cpu){0};
    stack->track.excess_ns = 0;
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
    charge(stack, (struct ledger_entry){.ticks = absence.ticks});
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

static void take_payload(struct walk *walk, struct stack *stack, const struct payload *payload,
                         bool selected)
{
    if (payload->type == PAYLOAD_BLOCKED || payload->type == PAYLOAD_PREEMPTED) {
        stack->away = payload->type;
        stack->away_since = stack->reached;
        stack->away_counted = stack->track.now - stack->idle;
    }
    if (selected && walk->visitor->payload)
        walk->visitor->payload(walk->visitor, &stack->track, vector_last(&stack->frames), payload);
}

static void take_pause(struct walk *walk, struct stack *stack, const struct event *event)
{
    uint64_t counted = stack->track.now - stack->idle;
    bool selected = advance(walk, stack, event->tick);
    if (!walk->raw)
        stack->idle = stack->track.now - counted;
    if (selected && walk->visitor->pause)
        walk->visitor->pause(walk->visitor, &stack->track, MAX(event->since, walk->from));
}

/* Takes any other event of a run, selected or not. */
static void take_event(struct walk *walk, struct stack *stack, const struct event *event)
{
    bool selected = advance(walk, stack, event->tick);
    if (stack->away)
        end_absence(walk, stack);
    if (event->type == EVENT_IS_ENTRY)
        open_frame(walk, stack, event->entry.function, event->entry.is_call, selected);
    else if (event->type == EVENT_IS_END)
        close_frame(walk, stack, selected ? (enum frame_end)event->how : END_OUTSIDE);
    else if (event->type == EVENT_IS_PAYLOAD)
        take_payload(walk, stack, &event->payload, selected);
    else if (selected && walk->visitor->lose_events)
        walk->visitor->lose_events(walk->visitor, &stack->track, event->lost);
}

static void take_sample(struct walk *walk, const struct sample *sample)
{
    uint32_t id = MIN(sample->thread, trace_unknown_thread(walk->trace));
    struct stack *stack = walk->threads.items[id].current;
    if (!walk->threads.items[id].selected || sample->tick < walk->from ||
        sample->tick >= walk->until)
        return;
    if (!stack || stack->occupant != id) {
        struct track track = {TRACK_OF_NO_STACK, .thread = id, .is_own = true, .runner = id};
        if (walk->visitor->sample)
            walk->visitor->sample(walk->visitor, &track, &(struct frame){.function = NO_FUNCTION},
                                  0, sample);
        return;
    }
    advance(walk, stack, walk->from);
    if (sample->flags & SAMPLE_IN_PROBE && !walk->raw)
        charge(stack, (struct ledger_entry){.probe_ns = sample->ns, .probe_samples = 1});
    if (walk->visitor->sample)
        walk->visitor->sample(walk->visitor, &stack->track, &stack->frames.items[stack->shown - 1],
                              stack->shown - 1, sample);
}

/* How much of a count is before `tick`. */
static uint64_t amount_before(const struct count *count, uint64_t tick)
{
    if (tick > count->until)
        return count->amount;
    return tick > count->from ? (uint64_t)((unsigned __int128)count->amount * (tick - count->from) /
                                           (count->until - count->from))
                              : 0;
}

static void take_count(struct walk *walk, struct count count)
{
    uint32_t thread = MIN(count.thread, trace_unknown_thread(walk->trace));
    count.amount = amount_before(&count, walk->until) - amount_before(&count, walk->from);
    count.function = MIN(count.function, walk->unknown_function);
    if (walk->visitor->count && walk->threads.items[thread].selected && walk->from < walk->until)
        walk->visitor->count(walk->visitor, &count);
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

/* Takes the cursor's next events for as long as they are plain and selected. */
static void sprint(struct walk *walk, struct stack *stack)
{
    const struct packed_events *packed = &walk->cursor.packed;
    /* With false times in the block, frames may be outside the selection after all. */
    if (packed->at >= packed->end || !walk->is_block_selected || stack->away ||
        stack->shown != stack->frames.count || stack->track.now != packed->tick ||
        packed->tick < walk->from || !walk->threads.items[stack->occupant].selected)
        return;
    if (walk->system_call <= packed->at)
        walk->system_call = next_system_call(walk, packed->symbols, packed->at, packed->end);
    struct visitor *visitor = walk->visitor;
    struct frame *frames = stack->frames.items;
    struct sprint run = {
        .symbols = packed->symbols,
        .deltas = packed->deltas,
        .at = packed->at,
        .count = MIN(walk->system_call, packed->end),
        .top = vector_last(&stack->frames),
        .floor = frames + MAX(stack->missing > 0, ledger_depth(stack)),
        .ceiling = frames + stack->frames.capacity - 1,
        .function_count = walk->unknown_function,
        .function_reads = walk->function_reads.items,
        .idle = stack->idle,
        .reads = stack->reads,
    };
    if (visitor->sprint)
        visitor->sprint(visitor, &stack->track, &run);
    else
        sprint_with(&run, &stack->track, visitor, visitor->enter, visitor->leave);
    stack->shown = stack->frames.count = run.top + 1 - frames;
    stack->reads = run.reads;
    stack->reached = stack->track.now;
    event_cursor_skip(&walk->cursor, run.at, stack->reached);
}

static struct stack *new_stack(struct walk *walk, uint32_t number)
{
    struct stack *stack = allocate(1, sizeof *stack);
    *stack = (struct stack){.track.stack = number, .occupant = NO_THREAD, .shown = 1};
    push_frame(walk, stack, NO_FUNCTION, false);
    return stack;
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
    struct stack *stack = thread->current =
        *keyed_item(&walk->stacks, run->stack, new_stack(walk, run->stack));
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

static void begin_run(struct walk *walk, const struct event_run *run)
{
    uint32_t thread = MIN(run->thread, trace_unknown_thread(walk->trace));
    walk->trace->damaged |= thread == trace_unknown_thread(walk->trace);
    struct stack *stack = walk->stack = change_stack(walk, thread, run);
    advance(walk, stack, run->start);
    match_depth(walk, stack, run);
    advance(walk, stack, run->start);
}

static void begin_block(struct walk *walk, const struct event *event, struct progress *progress)
{
    progress_update(progress, "reading calls", event->block.position,
                    walk->trace->index.blocks.count);
    if (event->block.follows_loss)
        vector_each (stack, &walk->stacks)
            close_all_frames(walk, *stack, END_MISSING);
    walk->is_block_selected = event->block.events->last_tick < walk->until;
    walk->system_call = 0;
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

static void take_events(struct walk *walk, struct progress *progress)
{
    for (struct event event; event_next(&walk->cursor, &event);) {
        if (event.type == EVENT_IS_BLOCK)
            begin_block(walk, &event, progress);
        else if (event.type == EVENT_IS_RUN)
            begin_run(walk, event.run);
        else if (event.type == EVENT_IS_RUN_END)
            walk->stack = NULL;
        else if (event.type == EVENT_IS_SAMPLE)
            take_sample(walk, &event.sample);
        else if (event.type == EVENT_IS_COUNT)
            take_count(walk, event.count);
        else if (event.type == EVENT_IS_PAUSE)
            take_pause(walk, walk->stack, &event);
        else
            take_event(walk, walk->stack, &event);
        if (walk->stack)
            sprint(walk, walk->stack);
        else if (must_stop(walk) || progress_is_cancelled(progress))
            break;
    }
    walk->trace->damaged |= walk->cursor.is_damaged;
    progress_finish(progress);
}

/* Calls that were counted at no known time are in the whole of a trace, but in no part. */
static void take_timeless_counts(struct walk *walk)
{
    vector_each (attachment, &walk->trace->described.attachments)
        if (attachment->type == ATTACHMENT_CALLS)
            take_count(walk, (struct count){COUNT_CALLS, ANY_THREAD, attachment->function,
                                            .amount = attachment->number});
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
        .cursor = {.decodes_ahead = true, .awaits_more = visitor->await_more, .is_patient = true},
    };
    event_cursor_start(&walk.cursor, trace,
                       (struct trace_part){0, UINT64_MAX, walk.from, walk.until});
    for (;;) {
        take_descriptions(&walk, selection);
        take_events(&walk, progress);
        if (!walk.cursor.awaits_more || must_stop(&walk) || progress_is_cancelled(progress))
            break;
        walk.cursor.awaits_more = visitor->await_more(visitor, walk.cursor.part.first_offset);
    }
    if (selection_is_whole(selection))
        take_timeless_counts(&walk);
    if (!must_stop(&walk))
        finish_stacks(&walk);

    event_cursor_free(&walk.cursor);
    vector_each (stack, &walk.stacks) {
        vector_free(&(*stack)->frames);
        vector_free(&(*stack)->ledger);
        free(*stack);
    }
    keyed_free(&walk.stacks);
    vector_free(&walk.threads);
    vector_free(&walk.function_reads);
    if (walk.frame_room > MOST_FRAMES)
        return error_hint(error_new("%s has too many frames open at once: there is room for %u",
                                    trace->path, MOST_FRAMES),
                          "read an earlier part with --to, or record without the recursive "
                          "function (-x)");
    return NULL;
}

struct error *walk_samples(struct trace *trace, const struct selection *selection,
                           struct visitor *visitor)
{
    struct trace samples = *trace;
    samples.index.blocks = samples.index.counts = (indexed_list){0};
    samples.lead_in = NULL;
    struct error *error = walk_trace(&samples, selection, visitor, NULL);
    trace->damaged |= samples.damaged;
    return error;
}
