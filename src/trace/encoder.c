#include "trace/encoder.h"

void encoder_init(struct encoder *encoder, struct trace_writer *writer)
{
    *encoder = (struct encoder){.writer = writer,
                                .symbols = allocate(BLOCK_MOST_EVENTS, sizeof *encoder->symbols),
                                .deltas = allocate(BLOCK_MOST_EVENTS, sizeof *encoder->deltas),
                                .first_tick = UINT64_MAX};
}

void encoder_free(struct encoder *encoder)
{
    block_packer_free(&encoder->packer);
    free(encoder->symbols);
    free(encoder->deltas);
    vector_free(&encoder->runs);
    vector_free(&encoder->long_deltas);
    vector_free(&encoder->operands);
    sample_packer_free(&encoder->samples);
    vector_free(&encoder->counts);
}

static void end_run(struct encoder *encoder)
{
    if (!encoder->runs.count)
        return;
    vector_last(&encoder->runs)->events = encoder->count - encoder->run_first;
    encoder->last_tick = MAX(encoder->last_tick, encoder->now);
}

struct packed_block encoder_pack(struct encoder *encoder)
{
    end_run(encoder);
    struct event_block block = {
        .runs = encoder->runs.items,
        .run_count = encoder->runs.count,
        .symbols = encoder->symbols,
        .deltas = encoder->deltas,
        .event_count = encoder->count,
        .long_deltas = encoder->long_deltas.items,
        .long_deltas_size = encoder->long_deltas.count,
        .operands = encoder->operands.items,
        .operands_size = encoder->operands.count,
        .calls = encoder->calls,
        .lost_events = encoder->lost_events,
        .first_tick = encoder->first_tick,
        .last_tick = encoder->last_tick,
    };
    struct packed_block packed = block_pack(&encoder->packer, &block);
    encoder->all_calls += encoder->calls;
    encoder->all_lost_events += encoder->lost_events;
    encoder->count = encoder->runs.count = encoder->long_deltas.count = encoder->operands.count = 0;
    encoder->calls = encoder->lost_events = encoder->last_tick = 0;
    encoder->first_tick = UINT64_MAX;
    return packed;
}

static void hand_on(struct encoder *encoder, struct packed_block block)
{
    if (encoder->keeps_in) {
        block.columns.capacity = block.columns.count;
        block.columns.items = reallocate(block.columns.items, block.columns.count, 1);
        vector_push(encoder->keeps_in, block);
        return;
    }
    trace_write_packed(encoder->writer, &block);
    vector_free(&block.columns);
}

static void hand_on_samples(struct encoder *encoder)
{
    if (encoder->samples.count)
        hand_on(encoder, samples_pack(&encoder->samples, &encoder->packer.columns));
}

/* Samples go first, so that the reader of a growing trace has them before it passes their time. */
void encoder_hand_on(struct encoder *encoder, struct packed_block block)
{
    hand_on_samples(encoder);
    hand_on(encoder, block);
}

void encoder_flush(struct encoder *encoder)
{
    hand_on_samples(encoder);
    if (encoder->runs.count)
        hand_on(encoder, encoder_pack(encoder));
    if (encoder->counts.count)
        hand_on(encoder, counts_pack(&encoder->counts, &encoder->packer.columns));
}

void encoder_add_sample(struct encoder *encoder, const struct sample *sample)
{
    if (sample_packer_is_full(&encoder->samples))
        encoder_flush(encoder);
    sample_packer_add(&encoder->samples, sample);
}

void encoder_add_count(struct encoder *encoder, struct count count)
{
    if (encoder->counts.count == MOST_COUNTS)
        encoder_flush(encoder);
    if (count.amount)
        vector_push(&encoder->counts, count);
}

void encoder_enter_lane(struct encoder *encoder, struct lane lane, uint64_t now)
{
    if (encoder->count == BLOCK_MOST_EVENTS || encoder->runs.count == BLOCK_MOST_RUNS ||
        encoder->operands.count >= ENCODER_MOST_PAYLOAD_BYTES)
        encoder_flush(encoder);
    if (encoder->runs.count && vector_last(&encoder->runs)->thread == lane.thread &&
        vector_last(&encoder->runs)->stack == lane.stack && encoder->now == now)
        return;
    end_run(encoder);
    vector_push(&encoder->runs, (struct event_run){lane.thread, lane.stack, lane.depth, 0, now});
    encoder->run_first = encoder->count;
    encoder->now = now;
    encoder->first_tick = MIN(encoder->first_tick, now);
}

void encoder_add(struct encoder *encoder, unsigned symbol, uint64_t tick)
{
    uint64_t delta = tick - encoder->now;
    if (delta >= DELTA_LONG)
        buffer_varint(&encoder->long_deltas, delta);
    encoder->symbols[encoder->count] = symbol;
    encoder->deltas[encoder->count++] = MIN(delta, DELTA_LONG);
    encoder->now = tick;
}

void encoder_add_payload(struct encoder *encoder, const struct payload *payload, uint64_t tick)
{
    encoder_add(encoder, EVENT_PAYLOAD, tick);
    payload_write(&encoder->operands, payload);
}
