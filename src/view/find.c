/* Finds the next call or event that matches, reading only the blocks that may have one. */
#include "view/reply.h"
#include "view/timeline.h"

struct place {
    uint64_t tick;
    uint32_t lane, row;
};

struct finder {
    const struct overview *overview;
    const struct search *search;
    bool *functions, *symbols; /* which match */
    bool has_best;
    struct place best;
    buffer written; /* the best item */
};

/* Whether `a` comes before `b` in the direction of the search. */
static bool precedes(const struct finder *finder, struct place a, struct place b)
{
    int order = a.tick != b.tick   ? COMPARE(a.tick, b.tick)
                : a.lane != b.lane ? COMPARE(a.lane, b.lane)
                                   : COMPARE(a.row, b.row);
    return finder->search->backwards ? order > 0 : order < 0;
}

static bool matches(const struct finder *finder, const struct item *item)
{
    const struct search *search = finder->search;
    if (row_is_calls(item->row))
        return finder->functions[MIN(item->what, trace_unknown_function(finder->overview->trace))];
    if (item->row == ROW_FLOW)
        return search->has_flow && item->value == search->flow;
    return item->row == ROW_EVENT && search->text && strcasestr(item->text, search->text);
}

static void consider(struct finder *finder, const item_list *items)
{
    const struct search *search = finder->search;
    vector_each (item, items) {
        if (!matches(finder, item))
            continue;
        struct place place = {item->start, stitch_lane_of(&finder->overview->stitch, item),
                              item->row};
        if (!precedes(finder, (struct place){search->tick, search->lane, search->row}, place) ||
            (finder->has_best && !precedes(finder, place, finder->best)))
            continue;
        finder->has_best = true;
        finder->best = place;
        finder->written.count = 0;
        timeline_write_item(&finder->written, item, 0);
    }
}

static bool may_have_better(const struct finder *finder, const struct block_digest *digest)
{
    const struct search *search = finder->search;
    uint64_t limit = finder->has_best ? finder->best.tick : search->backwards ? 0 : UINT64_MAX;
    if (digest->tile.last < MIN(search->tick, limit) ||
        digest->tile.first > MAX(search->tick, limit))
        return false;
    if (digest->has_marks && (search->text || search->has_flow))
        return true;
    struct cursor in = digest->symbols;
    for (uint16_t symbol = 0; cursor_left(&in);)
        if (finder->symbols[symbol += cursor_varint(&in)])
            return true;
    return false;
}

void timeline_find(const struct overview *overview, const struct search *search,
                   struct progress *progress, buffer *out)
{
    const struct trace *trace = overview->trace;
    auto_free bool *functions = allocate(trace->names.count, sizeof *functions);
    auto_free bool *symbols = allocate(SCAN_SYMBOLS, sizeof *symbols);
    for (uint32_t id = 0; id < trace->names.count; id++) {
        functions[id] = id == search->function ||
                        (search->text && strcasestr(trace_function_name(trace, id), search->text));
        symbols[scan_symbol(id)] |= functions[id];
    }
    struct finder finder = {overview, search, functions, symbols, .has_best = false};
    struct scan scan = {0};
    size_t count = overview->digests.count;
    for (size_t i = 0; i < count && !progress_is_cancelled(progress); i++) {
        size_t position = search->backwards ? count - 1 - i : i;
        progress_update(progress, "searching", i, count);
        if (may_have_better(&finder, &overview->digests.items[position]) &&
            scan_block(&scan, trace, position, (struct window){0, UINT64_MAX, LEVEL_EVERYTHING}))
            consider(&finder, &scan.items);
    }
    scan_free(&scan);
    vector_each (row, &overview->stitch.rows)
        consider(&finder, &row->items);

    reply_open(out, finder.has_best ? "{" : "null");
    if (finder.has_best) {
        reply_member(out, "lane", finder.best.lane);
        reply_member(out, "row", finder.best.row);
        reply_open(out, "\"items\":[");
        buffer_bytes(out, finder.written.items, finder.written.count);
        buffer_text(out, "]}");
    }
    vector_free(&finder.written);
}
