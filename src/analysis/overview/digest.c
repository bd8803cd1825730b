#include "analysis/overview/digest.h"

/* About 12 kB, a quarter of what the block itself takes. */
#define MOST_TILE_ITEMS 2048

static void write_sized(buffer *out, buffer *part)
{
    buffer_varint(out, part->count);
    buffer_bytes(out, part->items, part->count);
    part->count = 0;
}

static struct cursor read_sized(struct cursor *in)
{
    return cursor_slice(in, cursor_varint(in));
}

void tile_write(buffer *out, item_list *items, unsigned level)
{
    uint64_t first = UINT64_MAX, last = 0;
    vector_each (item, items) {
        first = MIN(first, item->start);
        last = MAX(last, item->end);
    }
    /* What was thinned out ends in the same cell as an item that was kept. */
    if (level != LEVEL_EVERYTHING)
        last |= (UINT64_C(1) << (level - 1)) - 1;
    buffer_varint(out, first);
    buffer_varint(out, last);
    buffer_varint(out, items_fit(items, level, MOST_TILE_ITEMS));
    auto_vector buffer part = {0};
    items_write(&part, items);
    write_sized(out, &part);
}

struct tile tile_read(struct cursor *in)
{
    struct tile tile;
    tile.first = cursor_varint(in);
    tile.last = cursor_varint(in);
    uint64_t level = cursor_varint(in);
    tile.level = MIN(level, LEVEL_COARSEST);
    tile.items = read_sized(in);
    return tile;
}

static void write_edges(buffer *out, const struct scan *scan)
{
    buffer_varint(out, scan->threads.count);
    vector_each (edge, &scan->threads) {
        buffer_varint(out, edge->thread);
        buffer_varint(out, edge->first_stack);
        buffer_varint(out, edge->last_stack);
    }
    vector_each (edge, &scan->stacks) {
        const uint64_t fields[] = {edge->stack,   edge->thread, edge->depth,     edge->woke,
                                   edge->reached, edge->away,   edge->away_since};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            buffer_varint(out, fields[i]);
        vector_each (end, &edge->closed)
            end->start = end->end;
        items_write(out, &edge->closed);
        items_write(out, &edge->opened);
    }
}

struct thread_edge digest_read_thread(struct cursor *edges)
{
    struct thread_edge edge;
    edge.thread = cursor_varint(edges);
    edge.first_stack = cursor_varint(edges);
    edge.last_stack = cursor_varint(edges);
    return edge;
}

void digest_read_stack(struct cursor *edges, struct stack_edge *edge)
{
    edge->stack = cursor_varint(edges);
    edge->thread = cursor_varint(edges);
    edge->depth = cursor_varint(edges);
    edge->woke = cursor_varint(edges);
    edge->reached = cursor_varint(edges);
    edge->away = cursor_varint(edges);
    edge->away_since = cursor_varint(edges);
    edge->closed.count = edge->opened.count = 0;
    items_read(edges, 0, UINT64_MAX, &edge->closed);
    items_read(edges, 0, UINT64_MAX, &edge->opened);
}

void digest_write(buffer *out, struct scan *scan, const struct trace *trace, size_t position)
{
    if (!scan_block(scan, trace, position, (struct window){0, UINT64_MAX, LEVEL_OF_BLOCK}))
        return;
    tile_write(out, &scan->items, scan->level);

    auto_vector buffer part = {0};
    size_t symbols = MIN(trace->described.functions.count + EVENT_ENTER, SCAN_SYMBOLS);
    for (size_t symbol = 0, before = 0; symbol < symbols; symbol++) {
        if (scan->seen[symbol]) {
            buffer_varint(&part, symbol - before);
            before = symbol;
        }
    }
    write_sized(out, &part);

    items_thin(&scan->items, LEVEL_COARSEST);
    bool has_marks = false;
    vector_each (item, &scan->items)
        has_marks |= item->row == ROW_EVENT || item->row == ROW_FLOW;
    buffer_varint(out, has_marks);
    items_write(&part, &scan->items);
    write_sized(out, &part);
    write_edges(out, scan);
}

bool digest_read(struct cursor in, struct block_digest *digest)
{
    digest->tile = tile_read(&in);
    digest->symbols = read_sized(&in);
    digest->has_marks = cursor_varint(&in);
    digest->census = read_sized(&in);
    digest->edges = in;
    if (in.failed)
        *digest = (struct block_digest){.tile.first = UINT64_MAX};
    return !in.failed;
}
