#include "analysis/overview/item.h"

#include <math.h>

#include "base/fields.h"
#include "base/map.h"

/* The low bits of an item's first number; its row is above them. */
enum {
    HAS_NEW_LANE = 1,
    HAS_DETAILS = 2,
    ROW_SHIFT = 2,
};

char *call_text(const char *first, const char *second)
{
    return first && second ? string_format("%s %s", first, second) : string_copy(first ?: second ?: "");
}

static void merge_into(struct item *kept, const struct item *item)
{
    if (row_is_calls(item->row))
        return;
    kept->merged += MIN(item->merged + 1, UINT32_MAX - kept->merged);
    if (item->row != ROW_COUNTER)
        return;
    kept->end = item->end;
    kept->value = item->value;
    kept->low = fminf(kept->low, item->low);
    kept->high = fmaxf(kept->high, item->high);
}

size_t items_thin(item_list *items, unsigned level)
{
    if (level == LEVEL_EVERYTHING)
        return 0;
    struct map last_kept = {0}; /* key -> 1 + its place */
    size_t count = 0;
    vector_each (item, items) {
        uint64_t *last = map_insert(&last_kept, item_key(item));
        if (*last && cell_of(items->items[*last - 1].end, level) == cell_of(item->end, level)) {
            merge_into(&items->items[*last - 1], item);
        } else {
            items->items[count++] = *item;
            *last = count;
        }
    }
    items->count = count;
    size_t keys = last_kept.count;
    map_free(&last_kept);
    return keys;
}

unsigned items_fit(item_list *items, unsigned level, size_t most)
{
    /* No level has less than an item for each key, and one for each side of a border. */
    for (size_t keys = 0; items->count > MAX(most, 2 * keys) && level < LEVEL_COARSEST;) {
        level = MIN(level + (items->count > 2 * MAX(most, 2 * keys) ? 2 : 1), LEVEL_COARSEST);
        keys = items_thin(items, level);
    }
    return level;
}

static const struct field detail_fields[] = {
    FIELD(item, flags), FIELD(item, value), FIELD(item, merged), FIELD(item, text), {0}};
/* As their bits. */
static const struct field counter_fields[] = {FIELD(item, low), FIELD(item, high), {0}};

void items_write(buffer *out, const item_list *items)
{
    buffer_varint(out, items->count);
    const struct item *before = &(struct item){0};
    vector_each (item, items) {
        bool is_new = item->thread != before->thread || item->stack != before->stack ||
                      item->end < before->end;
        bool has_details = item->flags || !row_is_calls(item->row);
        buffer_varint(out, item->row << ROW_SHIFT | (is_new ? HAS_NEW_LANE : 0) |
                               (has_details ? HAS_DETAILS : 0));
        if (is_new) {
            buffer_varint(out, item->thread);
            buffer_varint(out, item->stack);
        }
        buffer_varint(out, item->end - (is_new ? 0 : before->end));
        buffer_varint(out, item->end - item->start);
        buffer_varint(out, item->what);
        if (has_details)
            fields_write(out, detail_fields, item);
        if (item->row == ROW_COUNTER)
            fields_write(out, counter_fields, item);
        before = item;
    }
}

void items_read(struct cursor *in, uint64_t from, uint64_t to, item_list *items)
{
    uint64_t end = 0;
    uint32_t thread = 0, stack = 0;
    for (uint64_t left = cursor_varint(in); left && !in->failed; left--) {
        uint64_t head = cursor_varint(in);
        if (head & HAS_NEW_LANE) {
            thread = cursor_varint(in);
            stack = cursor_varint(in);
            end = 0;
        }
        end += cursor_varint(in);
        struct item item = {.end = end,
                            .thread = thread,
                            .stack = stack,
                            .row = MIN(head >> ROW_SHIFT, ROW_COUNTER)};
        uint64_t length = cursor_varint(in);
        item.start = end - MIN(length, end);
        item.what = cursor_varint(in);
        if (head & HAS_DETAILS)
            fields_read(in, detail_fields, &item);
        if (item.row == ROW_COUNTER)
            fields_read(in, counter_fields, &item);
        if (item.end >= from && item.start <= to)
            vector_push(items, item);
    }
}
