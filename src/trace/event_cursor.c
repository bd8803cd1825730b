#include "trace/event_cursor.h"

#include "trace/block_stream.h"

/* A recorder writes a thread's events several times in this while. A sample that is older than the
 * newest by more has all of them before it, and need not wait in memory for a thread's next. */
#define LONGEST_LAG_NS 1e9

static uint64_t longest_lag(const struct event_cursor *cursor)
{
    return (uint64_t)(LONGEST_LAG_NS / trace_tick_ns(cursor->trace));
}

void event_cursor_start(struct event_cursor *cursor, const struct trace *trace,
                        struct trace_part part)
{
    cursor->trace = trace;
    cursor->part = part;
    cursor->samples_end = part.first_offset;
    cursor->next_number = part.first_offset ? UINT64_MAX : trace->index.first_number;
    cursor->lead_in = trace->lead_in;
    cursor->unpacker = cursor->unpacker ? cursor->unpacker : ZSTD_createDCtx();
    cursor->packed = (struct packed_events){0};
    cursor->block = NULL;
    cursor->run = NULL;
    cursor->is_damaged = false;
    cursor->newest_sample = cursor->spliced.depth = cursor->counts.count = 0;
    sample_queue_free(&cursor->queue);
}

void event_cursor_free(struct event_cursor *cursor)
{
    block_stream_close(cursor->stream);
    ZSTD_freeDCtx(cursor->unpacker);
    sample_queue_free(&cursor->queue);
    vector_free(&cursor->record);
    vector_free(&cursor->frames);
    vector_free(&cursor->counts);
}

void event_cursor_feed_block(struct event_cursor *cursor, const struct event_block *block)
{
    cursor->block = block;
    cursor->next_run = 0;
    cursor->packed = (struct packed_events){.symbols = block->symbols, .deltas = block->deltas};
    cursor->long_deltas = cursor_over(block->long_deltas, block->long_deltas_size);
    cursor->operands = cursor_over(block->operands, block->operands_size);
}

void event_cursor_feed(struct event_cursor *cursor, enum record_type type, struct cursor payload)
{
    if (type == RECORD_SAMPLES)
        cursor->is_damaged |= !sample_queue_load(&cursor->queue, cursor->unpacker, payload);
    if (type != RECORD_COUNTS)
        return;
    cursor->next_count = 0;
    if (!counts_decode(cursor->unpacker, payload, &cursor->counts)) {
        cursor->is_damaged = true;
        cursor->counts.count = 0;
    }
}

void event_cursor_settle(struct event_cursor *cursor, uint64_t tick)
{
    sample_queue_settle(&cursor->queue, tick);
}

static bool give_sample(struct event_cursor *cursor, struct event *event)
{
    size_t known = cursor->trace->described.functions.count;
    sample_stack *frames = &cursor->frames;
    if (!frames->count && event->sample.sampler == SAMPLER_KERNEL)
        vector_push(frames, (struct sample_frame){.function = UINT32_MAX});
    /* A trace that grows has them only for its last samples. */
    if (event->sample.sampler == SAMPLER_TIMER && !cursor->trace->followed)
        inlined_places_expand(&cursor->trace->described.inlined, frames);
    vector_each (frame, frames)
        frame->function = MIN(frame->function, known - 1);
    event->type = EVENT_IS_SAMPLE;
    event->tick = event->sample.tick;
    event->sample.frames = frames->items;
    event->sample.depth = known ? frames->count : 0;
    return true;
}

static bool give_sample_before(struct event_cursor *cursor, uint32_t thread, uint64_t tick,
                               struct event *event)
{
    return sample_queue_take(&cursor->queue, thread, tick, &event->sample, &cursor->frames) &&
           give_sample(cursor, event);
}

/* Format version 1 has kernel samples among the events. */
static void keep_spliced_sample(struct event_cursor *cursor, const struct event *event)
{
    struct cursor in = cursor_over(event->payload.bytes, event->payload.size);
    cursor->frames.count = 0;
    while (cursor_left(&in) && cursor->frames.count < SAMPLE_MOST_FRAMES) {
        uint64_t function = cursor_varint(&in);
        struct sample_frame frame = {MIN(function, UINT32_MAX), cursor_varint(&in), false};
        if (!in.failed)
            vector_push(&cursor->frames, frame);
    }
    cursor->spliced = (struct sample){cursor->run->thread, SAMPLER_KERNEL,        SAMPLE_IN_KERNEL,
                                      event->tick,         event->payload.number, .depth = 1};
}

/* Packed events end before the one that passes the thread's next sample, or before any long delta
 * while there is one. */
static void limit_packed(struct event_cursor *cursor)
{
    enum {
        STRIDE = 64
    };
    struct packed_events *packed = &cursor->packed;
    uint64_t due = sample_queue_next_tick(&cursor->queue, cursor->run->thread), tick = packed->tick;
    size_t at = due == UINT64_MAX ? cursor->run_end : packed->at;
    for (; at + STRIDE <= cursor->run_end; at += STRIDE) {
        unsigned sum = 0;
        uint8_t greatest = 0;
        for (size_t i = 0; i < STRIDE; i++) {
            sum += packed->deltas[at + i];
            greatest = MAX(greatest, packed->deltas[at + i]);
        }
        if (greatest == DELTA_LONG || tick + sum > due)
            break;
        tick += sum;
    }
    while (at < cursor->run_end && packed->deltas[at] != DELTA_LONG &&
           (tick += packed->deltas[at]) <= due)
        at++;
    packed->end = at;
}

/* False for one that is unsound. */
static bool decode_event(struct event_cursor *cursor, unsigned symbol, struct event *event)
{
    if (symbol >= EVENT_ENTER || symbol == EVENT_ENTER_WIDE || symbol == EVENT_INHERIT) {
        uint64_t function =
            symbol >= EVENT_ENTER ? symbol - EVENT_ENTER : cursor_varint(&cursor->operands);
        event->type = EVENT_IS_ENTRY;
        event->entry.function = MIN(function, UINT32_MAX);
        event->entry.is_call = symbol != EVENT_INHERIT;
    } else if (symbol <= EVENT_CUT) {
        event->type = EVENT_IS_END;
        event->how = symbol;
    } else if (symbol == EVENT_PAUSE) {
        event->type = EVENT_IS_PAUSE;
        event->since = cursor->packed.tick;
    } else if (symbol == EVENT_LOST) {
        event->type = EVENT_IS_LOSS;
        event->lost = cursor_varint(&cursor->operands);
    } else if (symbol == EVENT_PAYLOAD) {
        event->type = EVENT_IS_PAYLOAD;
        if (!payload_read(&cursor->operands, &event->payload))
            event->payload = (struct payload){0};
        if (event->payload.type == PAYLOAD_SAMPLE)
            keep_spliced_sample(cursor, event);
    } else {
        return false;
    }
    return true;
}

static bool next_in_run(struct event_cursor *cursor, struct event *event)
{
    struct packed_events *packed = &cursor->packed;
    while (packed->at < cursor->run_end) {
        struct cursor long_deltas = cursor->long_deltas;
        unsigned delta = packed->deltas[packed->at];
        event->tick = packed->tick + (delta == DELTA_LONG ? cursor_varint(&long_deltas) : delta);
        bool is_past_limit = packed->at >= packed->end;
        if (is_past_limit && give_sample_before(cursor, cursor->run->thread, event->tick, event))
            return true;
        cursor->long_deltas = long_deltas;
        bool is_sound = decode_event(cursor, packed->symbols[packed->at++], event);
        packed->tick = event->tick;
        if (cursor->spliced.depth)
            packed->end = packed->at;
        else if (is_past_limit)
            limit_packed(cursor);
        if (is_sound)
            return true;
        cursor->is_damaged = true;
    }
    *event = (struct event){EVENT_IS_RUN_END, packed->tick, .run = cursor->run};
    cursor->run = NULL;
    return true;
}

static bool begin_run(struct event_cursor *cursor, struct event *event)
{
    const struct event_run *run = &cursor->block->runs[cursor->next_run];
    if (give_sample_before(cursor, run->thread, run->start, event))
        return true;
    cursor->next_run++;
    cursor->run = run;
    cursor->run_end = cursor->packed.at + run->events;
    cursor->packed.tick = run->start;
    limit_packed(cursor);
    *event = (struct event){EVENT_IS_RUN, run->start, .run = run};
    return true;
}

/* The first that is at `offset` or after it, and within the part; or NULL. */
static const struct indexed_block *record_from(const struct event_cursor *cursor,
                                               const indexed_list *list, uint64_t offset)
{
    size_t position = vector_lower_bound(list, offset, offset);
    return position < list->count && list->items[position].offset < cursor->part.end_offset
               ? &list->items[position]
               : NULL;
}

static void load(struct event_cursor *cursor, enum record_type type,
                 const struct indexed_block *record)
{
    buffer *payload = &cursor->record;
    if (record->summary.last_tick < cursor->part.from ||
        record->summary.first_tick > cursor->part.until)
        return;
    if (record_read(&cursor->trace->file, record->offset, type, payload))
        event_cursor_feed(cursor, type, cursor_over(payload->items, payload->count));
    else
        cursor->is_damaged = true;
}

static void load_samples(struct event_cursor *cursor, const struct indexed_block *record)
{
    if (record->offset >= cursor->samples_end)
        load(cursor, RECORD_SAMPLES, record);
    cursor->samples_end = MAX(cursor->samples_end, record->offset + 1);
}

/* Samples may be written after the events around them. False if more such may be yet to come. */
static bool load_samples_until(struct event_cursor *cursor, uint64_t tick)
{
    const struct trace *trace = cursor->trace;
    const struct indexed_block *record;
    while ((record = record_from(cursor, &trace->index.samples, cursor->samples_end)) &&
           record->summary.first_tick <= tick)
        load_samples(cursor, record);
    return record || !trace->samples || trace->ticks - tick > longest_lag(cursor);
}

/* False if it is damaged or unwanted. */
static bool begin_block(struct event_cursor *cursor, const struct indexed_block *indexed,
                        struct event *event)
{
    const struct trace *trace = cursor->trace;
    size_t position = indexed - trace->index.blocks.items;
    if (!cursor->stream)
        cursor->stream = block_stream_open(trace, position, cursor->part.until,
                                           cursor->decodes_ahead && !trace->followed);
    const struct event_block *block = block_stream_get(cursor->stream, position);
    bool follows_loss =
        cursor->next_number != indexed->summary.number && cursor->next_number != UINT64_MAX;
    bool is_lost = !block && indexed->summary.first_tick <= cursor->part.until;
    cursor->is_damaged |= follows_loss || is_lost;
    /* Otherwise the next block shows the gap. */
    if (block || !(follows_loss || is_lost))
        cursor->next_number = indexed->summary.number + 1;
    if (!block)
        return false;
    event_cursor_feed_block(cursor, block);
    *event =
        (struct event){EVENT_IS_BLOCK, block->first_tick, .block = {block, position, follows_loss}};
    return true;
}

enum step {
    STEP_NONE_LEFT,
    STEP_TAKEN,
    STEP_GIVES_EVENT,
};

static bool comes_first(const struct indexed_block *record, const struct indexed_block *other)
{
    return record && (!other || record->offset < other->offset);
}

static enum step take_record(struct event_cursor *cursor, struct event *event)
{
    const struct trace_index *index = &cursor->trace->index;
    uint64_t *offset = &cursor->part.first_offset;
    const struct indexed_block *block = record_from(cursor, &index->blocks, *offset),
                               *samples = record_from(cursor, &index->samples, *offset),
                               *counts = record_from(cursor, &index->counts, *offset);
    if (comes_first(samples, block) && comes_first(samples, counts)) {
        *offset = samples->offset + 1;
        event_cursor_settle(cursor, cursor->newest_sample -
                                        MIN(longest_lag(cursor), cursor->newest_sample));
        cursor->newest_sample = MAX(cursor->newest_sample, samples->summary.last_tick);
        load_samples(cursor, samples);
        return STEP_TAKEN;
    }
    if (comes_first(counts, block)) {
        *offset = counts->offset + 1;
        load(cursor, RECORD_COUNTS, counts);
        return STEP_TAKEN;
    }
    if (!block || (!load_samples_until(cursor, block->summary.last_tick) && cursor->is_patient &&
                   cursor->awaits_more))
        return STEP_NONE_LEFT;
    *offset = block->offset + 1;
    return begin_block(cursor, block, event) ? STEP_GIVES_EVENT : STEP_TAKEN;
}

bool event_next_rare(struct event_cursor *cursor, struct event *event)
{
    if (cursor->spliced.depth) {
        event->sample = cursor->spliced;
        cursor->spliced.depth = 0;
        return give_sample(cursor, event);
    }
    if (cursor->run)
        return next_in_run(cursor, event);
    for (;;) {
        if (cursor->block && cursor->next_run < cursor->block->run_count)
            return begin_run(cursor, event);
        if (take(cursor->block))
            cursor->is_damaged |= cursor->long_deltas.failed || cursor->operands.failed;
        if (cursor->lead_in) {
            event_cursor_feed_block(cursor, take(cursor->lead_in));
            continue;
        }
        if (cursor->next_count < cursor->counts.count) {
            struct count count = cursor->counts.items[cursor->next_count++];
            *event = (struct event){EVENT_IS_COUNT, count.until, .count = count};
            return true;
        }
        if (sample_queue_take_settled(&cursor->queue, &event->sample, &cursor->frames))
            return give_sample(cursor, event);
        enum step step = take_record(cursor, event);
        if (step == STEP_GIVES_EVENT)
            return true;
        if (step == STEP_TAKEN)
            continue;
        if (cursor->awaits_more || cursor->queue.settled == UINT64_MAX)
            return false;
        event_cursor_settle(cursor, UINT64_MAX);
    }
}
