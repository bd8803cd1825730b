#include "record/drain/flight.h"

#include "sys/clock.h"
#include "target/shared_memory.h"

/* So the past that is kept is at most an eighth longer than was asked for. */
#define SEGMENTS_IN_WINDOW 8
#define SHORTEST_SEGMENT_NS 1000000
/* What a window of time may take, and what an open call that a trigger watches may hold on to. */
#define MOST_BYTES (1ULL << 30)
#define MOST_HELD_BYTES (256ULL << 20)
/* Upper bounds: an event in a block, and what a file adds to a block. */
#define EVENT_BYTES 2
#define BLOCK_FRAMING_BYTES 128

struct segment_of_past {
    uint64_t number, end_ns, bytes;
    packed_list opening, body, closing;
};

struct flight {
    struct flight_limits limits;
    struct tasks *tasks;
    struct modules *modules;
    struct triggers triggers;
    VECTOR(struct segment_of_past) past; /* the oldest first */
    uint64_t past_bytes;
    struct segment_of_past current;
    uint64_t current_since_ns;
    size_t blocks_counted; /* of its body */
    uint64_t next_to_save; /* the segment that would leave no gap */
    packed_list owed_closing;
    uint64_t times_fired, times_triggered;
    uint64_t room_for_end; /* of a file with a limit */
};

static void measure_tick(struct flight *flight)
{
    struct trace_clock clock;
    timebase_sample(&flight->tasks->nesting.timebase, &clock);
    flight->triggers.tick_fs = clock.tick_fs;
}

struct flight *flight_open(struct flight_limits limits, struct tasks *tasks,
                           struct modules *modules)
{
    struct flight *flight = allocate(1, sizeof *flight);
    *flight = (struct flight){
        limits, tasks, modules, {.modules = modules}, .current_since_ns = monotonic_ns()};
    tasks->nesting.encoder.keeps_in = &flight->current.body;
    tasks->nesting.triggers = modules->filter->triggers.count ? &flight->triggers : NULL;
    uint64_t room = trace_writer_room(tasks->nesting.encoder.writer);
    tasks->limited_flight = room == UINT64_MAX ? NULL : flight;
    flight->room_for_end = room / 2;
    measure_tick(flight);
    return flight;
}

static void blocks_free(packed_list *blocks)
{
    vector_each (block, blocks)
        vector_free(&block->columns);
    vector_free(blocks);
}

static void segment_free(struct segment_of_past *segment)
{
    blocks_free(&segment->opening);
    blocks_free(&segment->body);
    blocks_free(&segment->closing);
}

static uint64_t bytes_of(const packed_list *blocks, size_t first)
{
    uint64_t bytes = 0;
    for (size_t i = first; i < blocks->count; i++)
        bytes += sizeof *blocks->items + blocks->items[i].columns.capacity;
    return bytes;
}

typedef void stack_visitor(void *context, const struct nested_thread *thread,
                           const struct stack *stack);

/* A process's suspended stacks are visited as if by its first thread, before that one's own. */
static void each_stack(const struct tasks *tasks, stack_visitor *visit, void *context)
{
    struct map seen = {0};
    vector_each (task, &tasks->live) {
        const struct nested_thread *thread = &(*task)->thread;
        const suspended_stacks *suspended = &thread->idle->suspended;
        bool is_first = !(*map_insert(&seen, (uint64_t)suspended))++;
        for (size_t i = 0; is_first && i < suspended->capacity; i++)
            for (const struct stack *stack = (const struct stack *)suspended->entries[i].value;
                 stack; stack = stack->next)
                visit(context, thread, stack);
        visit(context, thread, thread->stack);
    }
    map_free(&seen);
}

static void open_frames(void *encoder, const struct nested_thread *thread,
                        const struct stack *stack)
{
    struct lane lane = {thread->number, stack->id, 0};
    encoder_enter_lane(encoder, lane, thread->now);
    vector_each (frame, &stack->frames) {
        if (frame->symbol == FRAME_OF_NO_CALL)
            continue;
        encoder_enter_lane(encoder, lane, thread->now);
        encoder_add(encoder, EVENT_INHERIT, thread->now);
        buffer_varint(&((struct encoder *)encoder)->operands, frame->symbol - EVENT_ENTER);
        lane.depth++;
    }
}

static void cut_frames(void *encoder, const struct nested_thread *thread, const struct stack *stack)
{
    for (struct lane lane = {thread->number, stack->id, stack_depth(stack)}; lane.depth;
         lane.depth--) {
        encoder_enter_lane(encoder, lane, thread->now);
        encoder_add(encoder, EVENT_CUT, thread->now);
    }
}

static void encode_into(struct flight *flight, packed_list *blocks, stack_visitor *visit)
{
    struct encoder *encoder = &flight->tasks->nesting.encoder;
    encoder->keeps_in = blocks;
    each_stack(flight->tasks, visit, encoder);
    encoder_flush(encoder);
    encoder->keeps_in = &flight->current.body;
}

static void end_segment(struct flight *flight)
{
    struct segment_of_past *current = &flight->current;
    tasks_write_counts(flight->tasks);
    encoder_flush(&flight->tasks->nesting.encoder);
    encode_into(flight, &current->closing, cut_frames);
    current->bytes = bytes_of(&current->opening, 0) + bytes_of(&current->body, 0) +
                     bytes_of(&current->closing, 0);
    current->end_ns = flight->current_since_ns = monotonic_ns();
    flight->past_bytes += current->bytes;
    vector_push(&flight->past, *current);
    *current = (struct segment_of_past){.number = ++flight->triggers.segment};
    flight->blocks_counted = 0;
    encode_into(flight, &current->opening, open_frames);
    measure_tick(flight);
}

static void write_blocks(const struct flight *flight, const packed_list *blocks)
{
    vector_each (block, blocks)
        trace_write_packed(flight->tasks->nesting.encoder.writer, block);
}

static uint64_t file_bytes_of(const packed_list *blocks)
{
    return bytes_of(blocks, 0) + blocks->count * BLOCK_FRAMING_BYTES;
}

static void forget_oldest(struct flight *flight, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        flight->past_bytes -= flight->past.items[i].bytes;
        segment_free(&flight->past.items[i]);
    }
    flight->past.count -= count;
    memmove(flight->past.items, flight->past.items + count,
            flight->past.count * sizeof *flight->past.items);
}

/* How many of the newest segments fit in the file, where the end has a share of its own. */
static size_t count_fitting(const struct flight *flight, bool is_end)
{
    struct trace_writer *writer = flight->tasks->nesting.encoder.writer;
    trace_writer_flush(writer);
    uint64_t bytes = (is_end ? 0 : flight->room_for_end) + file_bytes_of(&flight->owed_closing) +
                     file_bytes_of(&vector_last(&flight->past)->closing);
    for (size_t count = 0; count < flight->past.count; count++) {
        const struct segment_of_past *segment = vector_last(&flight->past) - count;
        bytes += file_bytes_of(&segment->body);
        if (bytes + file_bytes_of(&segment->opening) > trace_writer_room(writer))
            return count;
    }
    return flight->past.count;
}

static void save(struct flight *flight, bool is_end)
{
    end_segment(flight);
    size_t fitting = count_fitting(flight, is_end);
    if (fitting < flight->past.count)
        notes_add(flight->modules->notes, fitting
                                              ? "--max-size left room only for the end of a save"
                                              : "--max-size left no room for a save");
    if (!fitting && !is_end)
        return;
    forget_oldest(flight, flight->past.count - MAX(fitting, 1));
    if (flight->past.items[0].number != flight->next_to_save) {
        write_blocks(flight, &flight->owed_closing);
        write_blocks(flight, &flight->past.items[0].opening);
        notes_add(flight->modules->notes,
                  "this is a flight recording: it holds only the time before "
                  "each save, and counts only that");
    }
    blocks_free(&flight->owed_closing);
    flight->owed_closing = vector_last(&flight->past)->closing;
    vector_last(&flight->past)->closing = (packed_list){0};
    vector_each (segment, &flight->past) {
        write_blocks(flight, &segment->body);
        segment_free(segment);
    }
    flight->past.count = flight->past_bytes = 0;
    flight->next_to_save = flight->current.number;
}

static void find_oldest_timed(void *oldest,
                              const struct nested_thread *thread __attribute__((unused)),
                              const struct stack *stack)
{
    if (stack->timed.count)
        *(uint64_t *)oldest = MIN(*(uint64_t *)oldest, stack->timed.items[0].segment);
}

static void forget_the_old(struct flight *flight)
{
    const struct flight_limits *limits = &flight->limits;
    uint64_t needed_from = UINT64_MAX, now = monotonic_ns();
    if (flight->times_triggered < FLIGHT_MOST_TRIGGERED)
        each_stack(flight->tasks, find_oldest_timed, &needed_from);
    size_t gone = 0;
    uint64_t bytes = flight->past_bytes;
    vector_each (segment, &flight->past) {
        bool is_needed = segment->number >= needed_from;
        uint64_t most_bytes =
            limits->ns ? MOST_BYTES : limits->bytes + (is_needed ? MOST_HELD_BYTES : 0);
        bool is_old = limits->ns && now - segment->end_ns > limits->ns &&
                      (!is_needed || bytes > MOST_HELD_BYTES);
        if ((!is_old && bytes <= most_bytes) || segment == vector_last(&flight->past))
            break;
        bytes -= segment->bytes;
        gone++;
    }
    forget_oldest(flight, gone);
}

void flight_keep_segment_short(struct flight *flight)
{
    const struct encoder *encoder = &flight->tasks->nesting.encoder;
    if (bytes_of(&flight->current.body, 0) + encoder->count * EVENT_BYTES +
            encoder->operands.count <
        flight->room_for_end / SEGMENTS_IN_WINDOW)
        return;
    end_segment(flight);
    forget_the_old(flight);
}

static bool take_fired(struct flight *flight)
{
    struct triggers *triggers = &flight->triggers;
    const struct slow_call *slowest = triggers->fired.items;
    vector_each (call, &triggers->fired)
        slowest = call->ns > slowest->ns ? call : slowest;
    bool saves = triggers->fired.count && flight->times_triggered < FLIGHT_MOST_TRIGGERED;
    if (saves)
        notes_add(flight->modules->notes, "saved for '%s': a call of %.3fms, which ended at %.6fs",
                  slowest->trigger, (double)slowest->ns / 1e6, (double)slowest->end_ns / 1e9);
    flight->times_triggered += saves;
    flight->times_fired += saves ? 0 : triggers->fired.count;
    triggers->fired.count = 0;
    return saves;
}

bool flight_advance(struct flight *flight, const char *reason)
{
    struct nesting *nesting = &flight->tasks->nesting;
    const struct flight_limits *limits = &flight->limits;
    reason = nesting->wants_snapshot ? "the program's fluoro_snapshot" : reason;
    nesting->wants_snapshot = false;
    if (reason)
        notes_add(flight->modules->notes, "saved for %s", reason);
    if (take_fired(flight) || reason) {
        save(flight, !flight->tasks->live.count);
        return true;
    }
    flight->current.bytes += bytes_of(&flight->current.body, flight->blocks_counted);
    flight->blocks_counted = flight->current.body.count;
    if (flight->current.bytes >= (limits->ns ? MOST_BYTES : limits->bytes) / SEGMENTS_IN_WINDOW ||
        (limits->ns && monotonic_ns() - flight->current_since_ns >=
                           MAX(limits->ns / SEGMENTS_IN_WINDOW, SHORTEST_SEGMENT_NS))) {
        end_segment(flight);
        forget_the_old(flight);
    }
    return false;
}

void flight_close(struct flight *flight)
{
    take_fired(flight);
    save(flight, true);
    if (flight->tasks->nesting.triggers && !flight->times_triggered)
        notes_add(flight->modules->notes, "no trigger fired");
    if (flight->times_fired)
        notes_add(flight->modules->notes, "%lu more slow calls came after the limit of %d saves",
                  flight->times_fired, FLIGHT_MOST_TRIGGERED);
    flight->tasks->nesting.encoder.keeps_in = NULL;
    flight->tasks->nesting.triggers = NULL;
    flight->tasks->limited_flight = NULL;
    segment_free(&flight->current);
    blocks_free(&flight->owed_closing);
    vector_free(&flight->past);
    vector_free(&flight->triggers.by_id);
    vector_free(&flight->triggers.fired);
    free(flight);
}
