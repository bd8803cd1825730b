#include "analysis/overview/digest.h"

/* About 12 kB, a quarter of what the block itself takes. */
#define MOST_TILE_ITEMS 2048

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
    buffer_sized(out, part.items, part.count);
}

struct tile tile_read(struct cursor *in)
{
    struct tile tile;
    tile.first = cursor_varint(in);
    tile.last = cursor_varint(in);
    uint64_t level = cursor_varint(in);
    tile.level = MIN(level, LEVEL_COARSEST);
    tile.items = cursor_sized(in);
    return tile;
}

const struct field thread_edge_fields[] = {FIELD(thread_edge, thread),
                                           FIELD(thread_edge, first_stack),
                                           FIELD(thread_edge, last_stack),
                                           {0}};
static const struct field stack_edge_fields[] = {
    FIELD(stack_edge, stack),      FIELD(stack_edge, thread),
    FIELD(stack_edge, depth),      FIELD(stack_edge, woke),
    FIELD(stack_edge, reached),    FIELD(stack_edge, away),
    FIELD(stack_edge, away_since), {0}};

static void write_edges(buffer *out, const struct scan *scan)
{
    buffer_varint(out, scan->threads.count);
    vector_each (edge, &scan->threads)
        fields_write(out, thread_edge_fields, edge);
    vector_each (edge, &scan->stacks) {
        fields_write(out, stack_edge_fields, edge);
        vector_each (end, &edge->closed)
            end->start = end->end;
        items_write(out, &edge->closed);
        items_write(out, &edge->opened);
    }
}

void digest_read_stack(struct cursor *edges, struct stack_edge *edge)
{
    fields_read(edges, stack_edge_fields, edge);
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
    buffer_sized(out, part.items, part.count);

    items_thin(&scan->items, LEVEL_COARSEST);
    bool has_marks = false;
    vector_each (item, &scan->items)
        has_marks |= item->row == ROW_EVENT || item->row == ROW_FLOW;
    buffer_varint(out, has_marks);
    part.count = 0;
    items_write(&part, &scan->items);
    buffer_sized(out, part.items, part.count);
    write_edges(out, scan);
}

bool digest_read(struct cursor in, struct block_digest *digest)
{
    digest->tile = tile_read(&in);
    digest->symbols = cursor_sized(&in);
    digest->has_marks = cursor_varint(&in);
    digest->last_items = cursor_sized(&in);
    digest->edges = in;
    if (in.failed)
        *digest = (struct block_digest){.tile.first = UINT64_MAX};
    return !in.failed;
}
