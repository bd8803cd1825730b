/* Reads one block without any other, so that blocks can be read in any order and on all processors.
 * What begins and ends within the block becomes items. The rest is left to
 * analysis/overview/stitch.h. */
#pragma once

#include "analysis/overview/item.h"
#include "base/keyed.h"
#include "trace/event_cursor.h"

/* Where one stack meets the blocks before and after. */
struct stack_edge {
    uint32_t stack, thread; /* the last thread on it */
    uint32_t depth;         /* at first */
    uint64_t woke;          /* the tick of its first event that is no pause, or NEVER_WOKE */
    uint64_t reached;
    uint32_t away; /* PAYLOAD_BLOCKED or PAYLOAD_PREEMPTED if it ends so, since `away_since` */
    uint64_t away_since;
    item_list closed; /* frames of earlier blocks: their `end`, and what this one adds */
    item_list opened; /* frames that it leaves open, the outermost first */
};

#define NEVER_WOKE UINT64_MAX

struct thread_edge {
    uint32_t thread, first_stack, last_stack;
};

/* Zeroed memory is ready for use, and one can be used for block after block. */
struct scan {
    unsigned level;
    item_list items;
    KEYED(struct stack_edge) stacks;
    KEYED(struct thread_edge) threads;
    uint8_t *seen; /* by scan_symbol: whether such a function was called */

    struct event_cursor cursor;
    VECTOR(char *) texts;
};

#define SCAN_SYMBOLS (UINT16_MAX + 1)
/* Picks the level that cuts the busy time of the block into a hundred cells or so. */
#define LEVEL_OF_BLOCK (LEVEL_COARSEST + 1)

/* Functions share one only in a trace of very many. */
static inline uint16_t scan_symbol(uint32_t function)
{
    return function + EVENT_ENTER;
}

struct window {
    uint64_t from, to; /* both are within it */
    unsigned level;
};

/* The samples that precede a block in the file go with it, and those at the end with the last.
 * False if the block is damaged. Texts are valid until the next scan. */
bool scan_block(struct scan *scan, const struct trace *trace, size_t position,
                struct window window);

void scan_free(struct scan *scan);

/* Calls `job` for each index below `count`, on all processors, each time with a spare scan. */
void scan_in_parallel(size_t count, void (*job)(void *context, size_t index, struct scan *scan),
                      void *context);
