#include "trace/block.h"

enum {
    VARINT_MOST_BYTES = 10,
    RUN_FIELDS = 5,
    MOST_RUN_TABLE_BYTES = BLOCK_MOST_RUNS * RUN_FIELDS * VARINT_MOST_BYTES,
    MOST_LONG_DELTA_BYTES = BLOCK_MOST_EVENTS * VARINT_MOST_BYTES,
};

const struct field block_summary_fields[] = {
    FIELD(block_summary, number),      FIELD(block_summary, first_tick),
    FIELD(block_summary, last_tick),   FIELD(block_summary, calls),
    FIELD(block_summary, lost_events), FIELD(block_summary, functions),
    FIELD(block_summary, threads),     {0}};

struct block_summary block_summary_read(struct cursor *in)
{
    struct block_summary summary;
    fields_read(in, block_summary_fields, &summary);
    return summary;
}

static bool block_fits(const struct event_block *block)
{
    return block->run_count <= BLOCK_MOST_RUNS && block->event_count <= BLOCK_MOST_EVENTS &&
           block->long_deltas_size <= MOST_LONG_DELTA_BYTES &&
           block->operands_size <= BLOCK_MOST_OPERAND_BYTES;
}

static void write_columns(struct column_packer *packer, struct packed_deltas *scratch, buffer *out,
                          const struct event_block *block)
{
    auto_vector buffer table = {0};
    uint64_t start = 0;
    for (size_t i = 0; i < block->run_count; i++) {
        const struct event_run *run = &block->runs[i];
        buffer_varint(&table, run->thread);
        buffer_varint(&table, run->stack);
        buffer_varint(&table, run->depth);
        buffer_varint(&table, run->events);
        /* Runs of different threads are not in the order of time. */
        buffer_varint(&table, zigzag(run->start - start));
        start = run->start;
    }
    column_write(packer, out, table.items, table.count, PACK_REPEATS);
    column_write(packer, out, block->symbols, block->event_count * sizeof *block->symbols,
                 PACK_REPEATS);
    deltas_pack(block->symbols, block->deltas, block->event_count, scratch);
    column_write(packer, out, scratch->pairs.items, scratch->pairs.count, PACK_NOISE);
    column_write(packer, out, scratch->large.items, scratch->large.count, PACK_NOISE);
    column_write(packer, out, block->long_deltas, block->long_deltas_size, PACK_NOISE);
    column_write(packer, out, block->operands, block->operands_size, PACK_REPEATS);
}

void block_packer_free(struct block_packer *packer)
{
    column_packer_free(&packer->columns);
    packed_deltas_free(&packer->deltas);
}

struct packed_block block_pack(struct block_packer *packer, const struct event_block *block)
{
    struct packed_block packed = {{0},          block->first_tick,  block->last_tick,
                                  block->calls, block->lost_events, RECORD_BLOCK};
    if (block_fits(block))
        write_columns(&packer->columns, &packer->deltas, &packed.columns, block);
    return packed;
}

static bool decode_runs(struct decoded_block *block)
{
    struct cursor in = cursor_over(block->run_table.items, block->run_table.count);
    struct event_run run = {0};
    uint64_t events = 0;
    block->runs.count = 0;
    while (cursor_left(&in) && block->runs.count < BLOCK_MOST_RUNS) {
        run.thread = cursor_varint(&in);
        run.stack = cursor_varint(&in);
        run.depth = cursor_varint(&in);
        run.events = cursor_varint(&in);
        run.start += unzigzag(cursor_varint(&in));
        events += run.events;
        vector_push(&block->runs, run);
    }
    return !in.failed && !cursor_left(&in) && events * sizeof(uint16_t) == block->symbols.count;
}

bool block_decode(ZSTD_DCtx *unpacker, struct cursor payload, struct decoded_block *block)
{
    struct block_summary summary = block_summary_read(&payload);
    if (!column_read(unpacker, &payload, MOST_RUN_TABLE_BYTES, &block->run_table) ||
        !column_read(unpacker, &payload, BLOCK_MOST_EVENTS * sizeof(uint16_t), &block->symbols) ||
        !column_read(unpacker, &payload, BLOCK_MOST_EVENTS / 2, &block->packed_deltas.pairs) ||
        !column_read(unpacker, &payload, BLOCK_MOST_EVENTS, &block->packed_deltas.large) ||
        !column_read(unpacker, &payload, MOST_LONG_DELTA_BYTES, &block->long_deltas) ||
        !column_read(unpacker, &payload, BLOCK_MOST_OPERAND_BYTES, &block->operands) ||
        !decode_runs(block) ||
        !deltas_unpack(&block->packed_deltas, (uint16_t *)block->symbols.items,
                       block->symbols.count / sizeof(uint16_t), &block->deltas))
        return false;
    block->events = (struct event_block){
        .runs = block->runs.items,
        .run_count = block->runs.count,
        .symbols = (const uint16_t *)block->symbols.items,
        .deltas = block->deltas.items,
        .event_count = block->deltas.count,
        .long_deltas = block->long_deltas.items,
        .long_deltas_size = block->long_deltas.count,
        .operands = block->operands.items,
        .operands_size = block->operands.count,
        .calls = summary.calls,
        .lost_events = summary.lost_events,
        .first_tick = summary.first_tick,
        .last_tick = summary.last_tick,
    };
    return true;
}

void decoded_block_free(struct decoded_block *block)
{
    vector_free(&block->runs);
    vector_free(&block->run_table);
    vector_free(&block->symbols);
    vector_free(&block->deltas);
    packed_deltas_free(&block->packed_deltas);
    vector_free(&block->long_deltas);
    vector_free(&block->operands);
}
