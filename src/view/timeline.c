#include "view/timeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "view/reply.h"

/* Bounds the memory for blocks at full detail, and the work after too many items. */
#define BLOCKS_A_BATCH 48

/* A tile that is fine enough, or else a block to decode. */
struct source {
    const struct tile *tile;
    size_t position;
    buffer decoded;
};

struct gathering {
    const struct overview *overview;
    const struct timeline_query *query;
    struct window window;
    VECTOR(struct source) sources;
    size_t blocks; /* to decode */
    bool skips_unread;
    VECTOR(struct source *) batch;
    item_list items;
};

static void choose_sources(struct gathering *gathering, unsigned tier, size_t index)
{
    const struct overview *overview = gathering->overview;
    const struct trace_index *blocks = &overview->trace->index;
    struct window window = gathering->window;
    if (index << (tier * TIER_BITS) >= blocks->blocks.count)
        return;
    if (index < overview->tiers[tier].count) {
        const struct tile *tile = &overview->tiers[tier].items[index];
        if (tile->last < window.from || tile->first > window.to)
            return;
        if (tile->level <= window.level) {
            vector_push(&gathering->sources, (struct source){.tile = tile});
            return;
        }
    } else if (tier == 0) {
        const struct block_summary *summary = &blocks->blocks.items[index].summary;
        if (gathering->skips_unread || summary->last_tick < window.from ||
            summary->first_tick > window.to)
            return;
    }
    if (tier == 0) {
        vector_push(&gathering->sources, (struct source){.position = index});
        gathering->blocks++;
        return;
    }
    for (size_t child = 0; child < 1 << TIER_BITS; child++)
        choose_sources(gathering, tier - 1, index << TIER_BITS | child);
}

static void choose_level(struct gathering *gathering)
{
    for (;;) {
        gathering->sources.count = gathering->blocks = 0;
        choose_sources(gathering, TIER_COUNT - 1, 0);
        if (gathering->blocks <= gathering->query->most_blocks)
            return;
        gathering->window.level += gathering->skips_unread;
        gathering->skips_unread = true;
    }
}

static bool is_wanted(const struct timeline_query *query, uint32_t lane, unsigned row)
{
    return lane < query->lane_count && query->depths[lane] > (row_is_calls(row) ? row + 1 : 0);
}

/* Of a counter's values before the window, only the last is of use. */
static void drop_unwanted(const struct gathering *gathering, item_list *items)
{
    struct map earlier = {0}; /* key -> 1 + the place of that value */
    size_t count = 0;
    vector_each (item, items) {
        bool is_early = item->end < gathering->window.from;
        if ((is_early && item->row != ROW_COUNTER) ||
            !is_wanted(gathering->query, stitch_lane_of(&gathering->overview->stitch, item),
                       item->row))
            continue;
        uint64_t place = ++count;
        if (is_early) {
            uint64_t *known = map_insert(&earlier, item_key(item));
            count -= *known != 0;
            place = *known = *known ? *known : place;
        }
        items->items[place - 1] = *item;
    }
    items->count = count;
    map_free(&earlier);
}

static void decode_source(void *context, size_t index, struct scan *scan)
{
    struct gathering *gathering = context;
    struct source *source = gathering->batch.items[index];
    if (!scan_block(scan, gathering->overview->trace, source->position, gathering->window))
        return;
    drop_unwanted(gathering, &scan->items);
    items_write(&source->decoded, &scan->items);
}

static void decode_batch(struct gathering *gathering, struct source *first)
{
    gathering->batch.count = 0;
    for (struct source *source = first;
         source <= vector_last(&gathering->sources) && gathering->batch.count < BLOCKS_A_BATCH;
         source++)
        if (!source->tile)
            vector_push(&gathering->batch, source);
    scan_in_parallel(gathering->batch.count, decode_source, gathering);
}

static bool gather_sources(struct gathering *gathering)
{
    auto_vector item_list items = {0};
    vector_each (source, &gathering->sources) {
        if (!source->tile && (!gathering->batch.count || source > *vector_last(&gathering->batch)))
            decode_batch(gathering, source);
        struct cursor in = source->tile ? source->tile->items
                                        : cursor_over(source->decoded.items, source->decoded.count);
        items.count = 0;
        items_read(&in, 0, gathering->window.to, &items);
        items_thin(&items, gathering->window.level);
        drop_unwanted(gathering, &items);
        vector_append(&gathering->items, items.items, items.count);
        if (gathering->items.count > gathering->query->most_items)
            return false;
    }
    items_thin(&gathering->items, gathering->window.level);
    return true;
}

static void gather_spanning(struct gathering *gathering, const item_list *row)
{
    struct window window = gathering->window;
    size_t at = vector_lower_bound(row, end, window.from);
    if (row->items[0].row == ROW_COUNTER) {
        if (at) {
            struct item last = row->items[at - 1];
            last.start = last.end;
            last.low = last.high = NAN;
            vector_push(&gathering->items, last);
        }
        return;
    }
    for (size_t first = at; at < row->count && row->items[at].start <= window.to; at++)
        if (at == first || window.level == LEVEL_EVERYTHING ||
            cell_of(row->items[at].end, window.level) !=
                cell_of(row->items[at - 1].end, window.level))
            vector_push(&gathering->items, row->items[at]);
}

/* While the overview grows. */
static void gather_open_frames(struct gathering *gathering)
{
    const struct stitch *stitch = &gathering->overview->stitch;
    auto_vector item_list items = {0};
    vector_each (stack, &stitch->stacks) {
        for (size_t i = 0; i < stack->frames.count && row_is_calls(stack->frames.items[i].row);
             i++) {
            struct item call = stack->frames.items[i];
            call.end = MAX(stitch->reached, call.start);
            call.flags |= END_OUTSIDE;
            if (call.start <= gathering->window.to)
                vector_push(&items, call);
        }
    }
    drop_unwanted(gathering, &items);
    vector_append(&gathering->items, items.items, items.count);
}

static void write_counter(buffer *out, const struct item *item)
{
    double value;
    memcpy(&value, &item->value, sizeof value);
    reply_real(out, value);
    if (!item->merged || isnan(item->low)) {
        reply_number(out, 0);
        return;
    }
    reply_open(out, "[");
    reply_real(out, item->low);
    reply_real(out, item->high);
    buffer_text(out, "]");
}

/* A 64-bit number goes as text, since JavaScript would round it. */
static void write_value(buffer *out, uint64_t value)
{
    char text[sizeof "18446744073709551615"];
    snprintf(text, sizeof text, "%" PRIu64, value);
    reply_text(out, text);
}

static void write_call_detail(buffer *out, const struct item *call)
{
    if (call->flags & CALL_HAS_VALUES)
        reply_open(out, "[");
    if (call->flags & CALL_HAS_ARGUMENT)
        write_value(out, call->value);
    else
        reply_number(out, 0);
    if (call->flags & CALL_HAS_VALUES) {
        reply_text(out, call->text);
        buffer_text(out, "]");
    }
}

void timeline_write_item(buffer *out, const struct item *item, uint64_t before)
{
    reply_numbers(out, item->start - before, item->end - item->start);
    if (item->row == ROW_COUNTER) {
        write_counter(out, item);
    } else if (row_is_calls(item->row)) {
        reply_numbers(out,
                      (uint64_t)item->what * CALL_HAS_ARGUMENT + item->flags % CALL_HAS_ARGUMENT);
        write_call_detail(out, item);
    } else {
        reply_number(out, item->what);
        reply_open(out, "[");
        reply_number(out, item->merged);
        write_value(out, item->value);
        reply_text(out, item->text);
        buffer_text(out, "]");
    }
}

struct written_row {
    uint32_t lane, row;
    uint64_t before;
    buffer items;
};

static void write_rows(const struct gathering *gathering, buffer *out)
{
    KEYED(struct written_row) rows = {0};
    vector_each (item, &gathering->items) {
        uint32_t lane = stitch_lane_of(&gathering->overview->stitch, item);
        struct written_row *row = keyed_item(&rows, (uint64_t)lane << 32 | item->row,
                                             (struct written_row){lane, .row = item->row});
        timeline_write_item(&row->items, item, row->before);
        row->before = item->start;
    }
    reply_open(out, "{");
    reply_member(out, "level", gathering->window.level);
    reply_open(out, "\"rows\":[");
    vector_each (row, &rows) {
        reply_open(out, "{");
        reply_member(out, "lane", row->lane);
        reply_member(out, "row", row->row);
        reply_open(out, "\"items\":[");
        buffer_bytes(out, row->items.items, row->items.count);
        buffer_text(out, "]}");
        vector_free(&row->items);
    }
    keyed_free(&rows);
    buffer_text(out, "]}");
}

bool timeline_answer(struct overview *overview, const struct timeline_query *query, buffer *out)
{
    struct gathering gathering = {.overview = overview, .query = query, .window = query->window};
    pthread_mutex_lock(&overview->lock);
    choose_level(&gathering);
    bool fits = gather_sources(&gathering);
    if (fits) {
        vector_each (row, &overview->stitch.rows)
            if (is_wanted(query, row->lane, row->items.items[0].row))
                gather_spanning(&gathering, &row->items);
        gather_open_frames(&gathering);
        write_rows(&gathering, out);
    }
    pthread_mutex_unlock(&overview->lock);
    vector_each (source, &gathering.sources)
        vector_free(&source->decoded);
    vector_free(&gathering.sources);
    vector_free(&gathering.batch);
    vector_free(&gathering.items);
    return fits;
}
