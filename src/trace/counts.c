#include "trace/counts.h"

/* Six numbers of ten bytes. */
#define MOST_ENTRY_BYTES 60

struct packed_block counts_pack(count_list *counts, struct column_packer *columns)
{
    struct packed_block packed = {.type = RECORD_COUNTS, .first_tick = UINT64_MAX};
    auto_vector buffer entries = {0};
    struct count before = {0};
    vector_each (count, counts) {
        buffer_varint(&entries, count->type);
        buffer_varint(&entries, count->thread + 1);
        buffer_varint(&entries, zigzag(count->from - before.from));
        buffer_varint(&entries, zigzag(count->until - before.until));
        buffer_varint(&entries, zigzag((uint64_t)count->function - before.function));
        buffer_varint(&entries, count->amount);
        before = *count;
        packed.first_tick = MIN(packed.first_tick, count->from);
        packed.last_tick = MAX(packed.last_tick, count->until);
        packed.calls += count->type == COUNT_CALLS ? count->amount : 0;
    }
    column_write(columns, &packed.columns, entries.items, entries.count, PACK_REPEATS);
    counts->count = 0;
    return packed;
}

bool counts_decode(ZSTD_DCtx *unpacker, struct cursor payload, count_list *counts)
{
    auto_vector buffer entries = {0};
    counts->count = 0;
    block_summary_read(&payload);
    if (!column_read(unpacker, &payload, (size_t)MOST_COUNTS * MOST_ENTRY_BYTES, &entries))
        return false;
    struct cursor in = cursor_over(entries.items, entries.count);
    struct count count = {0};
    while (cursor_left(&in) && counts->count < MOST_COUNTS) {
        count.type = cursor_varint(&in);
        count.thread = cursor_varint(&in) - 1;
        count.from += unzigzag(cursor_varint(&in));
        count.until += unzigzag(cursor_varint(&in));
        count.function += unzigzag(cursor_varint(&in));
        count.amount = cursor_varint(&in);
        vector_push(counts, count);
    }
    return !in.failed && !cursor_left(&in);
}
