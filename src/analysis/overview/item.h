/* What a timeline draws, and how it is thinned to a level of detail.
 *
 * Level 0 has everything. Level N cuts time into cells of 2^(N-1) ticks, and has of each row the
 * first item that ends in each cell. So it has every item that is a cell long, the whole stack at
 * each border between cells, and something wherever anything happened. Every item is a real one,
 * with its true times, and a level can be made from any finer one. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    LEVEL_EVERYTHING = 0,
    LEVEL_COARSEST = 64,
};

/* A call's row is its depth. web/model.js has the same numbers. */
enum row {
    ROW_CALLS_END = 500, /* deeper calls are not drawn */
    ROW_OFF_CPU = ROW_CALLS_END,
    ROW_PAUSE,
    ROW_EVENT,
    ROW_FRAME,
    ROW_FLOW,
    ROW_SAMPLE,
    ROW_LOST,
    ROW_COUNTER,
};

/* Of a call, beside the values of enum frame_end. */
enum {
    CALL_END_MASK = 7,
    CALL_IS_INHERITED = 8,
    CALL_HAS_ARGUMENT = 16,
    CALL_HAS_VALUES = 32, /* of --args, in its `text` */
};

struct item {
    uint64_t start, end;
    uint64_t value; /* a call's argument, a flow's id, or the bits of a counter's last value */
    uint32_t thread;
    uint32_t stack; /* of a call; for a counter, a hash of its name; otherwise 0 */
    uint32_t what;  /* a call's function, or the type of a payload */
    uint16_t row, flags;
    uint32_t merged;  /* how many more marks it stands for */
    float low, high;  /* a counter's range from `start` to `end` */
    const char *text; /* or NULL; not the item's own */
};

typedef VECTOR(struct item) item_list;

static inline bool row_is_calls(unsigned row)
{
    return row < ROW_CALLS_END;
}

static inline uint64_t cell_of(uint64_t tick, unsigned level)
{
    return tick >> (level ? level - 1 : 0);
}

/* The same for the items of one row of one lane. */
static inline uint64_t item_key(const struct item *item)
{
    return (uint64_t)item->thread << 41 | (uint64_t)item->row << 32 | item->stack;
}

/* Joins two parts of what --args says of a call, for the caller to free. Either may be NULL. */
char *call_text(const char *first, const char *second);

/* The items of each key must be in the order of time. Returns the number of keys, or 0 for
 * LEVEL_EVERYTHING. */
size_t items_thin(item_list *items, unsigned level);

/* Thins them from `level` on until about `most` are left, and returns the level reached. */
unsigned items_fit(item_list *items, unsigned level, size_t most);

void items_write(buffer *out, const item_list *items);

/* Appends those that overlap the ticks from `from` to `to`. Their texts stay the cursor's. */
void items_read(struct cursor *in, uint64_t from, uint64_t to, item_list *items);
