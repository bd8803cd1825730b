#include "record/drain/flight.h"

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
    struct flight_subject subject;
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

struct flight *flight_open(struct flight_limits limits, struct flight_subject subject)
{
    struct flight *flight = allocate(1, sizeof *flight);
    *flight = (struct flight){limits, subject, .current_since_ns = subject.settle(subject.context),
                              .room_for_end = trace_writer_room(subject.encoder->writer) / 2};
    subject.encoder->keeps_in = &flight->current.body;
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

static void open_frames(void *encoder, const struct stack *stack, uint32_t thread, uint64_t tick)
{
    struct lane lane = {thread, stack->id, 0};
    encoder_enter_lane(encoder, lane, tick);
    vector_each (frame, &stack->frames) {
        if (frame->symbol == FRAME_OF_NO_CALL)
            continue;
        encoder_enter_lane(encoder, lane, tick);
        encoder_add(encoder, EVENT_INHERIT, tick);
        buffer_varint(&((struct encoder *)encoder)->operands, frame->symbol - EVENT_ENTER);
        lane.depth++;
    }
}

static void cut_frames(void *encoder, const struct stack *stack, uint32_t thread, uint64_t tick)
{
    for (struct lane lane = {thread, stack->id, stack_depth(stack)}; lane.depth; lane.depth--) {
        encoder_enter_lane(encoder, lane, tick);
        encoder_add(encoder, EVENT_CUT, tick);
    }
}

static void encode_into(struct flight *flight, packed_list *blocks, stack_visitor *visit)
{
    struct encoder *encoder = flight->subject.encoder;
    encoder->keeps_in = blocks;
    flight->subject.each_stack(flight->subject.context, visit, encoder);
    encoder_flush(encoder);
    encoder->keeps_in = &flight->current.body;
}

static void end_segment(struct flight *flight)
{
    struct segment_of_past *current = &flight->current;
    current->end_ns = flight->current_since_ns = flight->subject.settle(flight->subject.context);
    encoder_flush(flight->subject.encoder);
    encode_into(flight, &current->closing, cut_frames);
    current->bytes = bytes_of(&current->opening, 0) + bytes_of(&current->body, 0) +
                     bytes_of(&current->closing, 0);
    flight->past_bytes += current->bytes;
    vector_push(&flight->past, *current);
    *current = (struct segment_of_past){.number = ++flight->subject.triggers->segment};
    flight->blocks_counted = 0;
    encode_into(flight, &current->opening, open_frames);
}

static void write_blocks(const struct flight *flight, const packed_list *blocks)
{
    vector_each (block, blocks)
        trace_write_packed(flight->subject.encoder->writer, block);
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
    struct trace_writer *writer = flight->subject.encoder->writer;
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
        notes_add(flight->subject.notes, fitting ? "--max-size left room only for the end of a save"
                                                 : "--max-size left no room for a save");
    if (!fitting && !is_end)
        return;
    forget_oldest(flight, flight->past.count - MAX(fitting, 1));
    if (flight->past.items[0].number != flight->next_to_save) {
        write_blocks(flight, &flight->owed_closing);
        write_blocks(flight, &flight->past.items[0].opening);
        notes_add(flight->subject.notes,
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

static void find_oldest_timed(void *oldest, const struct stack *stack,
                              uint32_t thread __attribute__((unused)),
                              uint64_t tick __attribute__((unused)))
{
    if (stack->timed.count)
        *(uint64_t *)oldest = MIN(*(uint64_t *)oldest, stack->timed.items[0].segment);
}

static void forget_the_old(struct flight *flight, uint64_t now)
{
    const struct flight_limits *limits = &flight->limits;
    uint64_t needed_from = UINT64_MAX;
    if (flight->times_triggered < FLIGHT_MOST_TRIGGERED)
        flight->subject.each_stack(flight->subject.context, find_oldest_timed, &needed_from);
    size_t gone = 0;
    uint64_t bytes = flight->past_bytes;
    vector_each (segment, &flight->past) {
        bool is_needed = segment->number >= needed_from;
        uint64_t most_bytes =
            limits->ns ? MOST_BYTES : limits->bytes + (is_needed ? MOST_HELD_BYTES : 0);
        bool is_old = limits->ns && now > segment->end_ns + limits->ns &&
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
    const struct encoder *encoder = flight->subject.encoder;
    if (bytes_of(&flight->current.body, 0) + encoder->count * EVENT_BYTES +
            encoder->operands.count <
        flight->room_for_end / SEGMENTS_IN_WINDOW)
        return;
    end_segment(flight);
    forget_the_old(flight, flight->current_since_ns);
}

static bool take_fired(struct flight *flight)
{
    struct triggers *triggers = flight->subject.triggers;
    const struct slow_call *slowest = triggers->fired.items;
    vector_each (call, &triggers->fired)
        slowest = call->ns > slowest->ns ? call : slowest;
    bool saves = triggers->fired.count && flight->times_triggered < FLIGHT_MOST_TRIGGERED;
    if (saves)
        notes_add(flight->subject.notes, "saved for '%s': a call of %.3fms, which ended at %.6fs",
                  slowest->trigger, (double)slowest->ns / 1e6, (double)slowest->end_ns / 1e9);
    flight->times_triggered += saves;
    flight->times_fired += saves ? 0 : triggers->fired.count;
    triggers->fired.count = 0;
    return saves;
}

bool flight_advance(struct flight *flight, uint64_t now_ns, const char *reason, bool is_end)
{
    const struct flight_limits *limits = &flight->limits;
    if (reason)
        notes_add(flight->subject.notes, "saved for %s", reason);
    if (take_fired(flight) || reason) {
        save(flight, is_end);
        return true;
    }
    flight->current.bytes += bytes_of(&flight->current.body, flight->blocks_counted);
    flight->blocks_counted = flight->current.body.count;
    if (flight->current.bytes >= (limits->ns ? MOST_BYTES : limits->bytes) / SEGMENTS_IN_WINDOW ||
        (limits->ns && now_ns >= flight->current_since_ns +
                                     MAX(limits->ns / SEGMENTS_IN_WINDOW, SHORTEST_SEGMENT_NS))) {
        end_segment(flight);
        forget_the_old(flight, now_ns);
    }
    return false;
}

void flight_close(struct flight *flight)
{
    take_fired(flight);
    save(flight, true);
    if (flight->subject.has_triggers && !flight->times_triggered)
        notes_add(flight->subject.notes, "no trigger fired");
    if (flight->times_fired)
        notes_add(flight->subject.notes, "%lu more slow calls came after the limit of %d saves",
                  flight->times_fired, FLIGHT_MOST_TRIGGERED);
    flight->subject.encoder->keeps_in = NULL;
    segment_free(&flight->current);
    blocks_free(&flight->owed_closing);
    vector_free(&flight->past);
    vector_free(&flight->subject.triggers->by_id);
    vector_free(&flight->subject.triggers->fired);
    free(flight);
}
