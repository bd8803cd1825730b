/* Joins the digests of blocks, in their order, into what no block knows alone: the lanes of the
 * timeline, the calls that span blocks, and bookmarks from which a walk can start. */
#pragma once

#include "analysis/overview/digest.h"
#include "base/keyed.h"

enum lane_kind {
    LANE_THREAD, /* its own stack, and all its marks */
    LANE_COROUTINE,
    LANE_COUNTER,
};

/* The first are the threads, by id. */
struct view_lane {
    enum lane_kind kind;
    uint32_t thread;  /* the first that used it */
    uint32_t stack;   /* of a coroutine */
    const char *name; /* of a counter */
    uint32_t depth;   /* rows of calls */
    uint32_t marks;   /* a bit for each row from ROW_CALLS_END on */
};

#define NO_LANE UINT32_MAX

/* In the order of time. For a counter, one thread's last value in each block. */
struct spanning_row {
    uint32_t lane;
    item_list items;
};

struct bookmark {
    size_t position;  /* of the next block */
    uint64_t reached; /* no event before that block is later */
    /* Events that open the frames which are open there. */
    VECTOR(struct event_run) runs;
    VECTOR(uint16_t) symbols;
    buffer deltas, operands;
};

struct open_stack {
    uint32_t number, thread;
    uint32_t missing; /* unknown frames beneath the known ones */
    item_list frames;
    uint64_t reached, away_since;
    uint32_t away;
};

struct stitched_thread {
    bool has_run;
    uint32_t own_stack, stack;
};

struct stitch {
    const struct trace *trace;
    size_t blocks;
    uint64_t reached;
    bool has_gaps;
    KEYED(struct view_lane) lanes;
    KEYED(struct spanning_row) rows;
    VECTOR(struct bookmark) bookmarks;

    KEYED(struct open_stack) stacks;
    struct stitched_thread *threads;
    VECTOR(char *) texts; /* of calls whose values are in two blocks */
    size_t open_frames;
};

void stitch_init(struct stitch *stitch, const struct trace *trace);

/* `digest` is NULL for a damaged block. Its bytes must outlive the stitch. */
void stitch_add(struct stitch *stitch, const struct block_digest *digest);

/* Ends the frames that the file leaves open. */
void stitch_close_all(struct stitch *stitch);

/* NO_LANE if the blocks so far have not shown it. */
uint32_t stitch_lane_of(const struct stitch *stitch, const struct item *item);

/* The last one that is before `tick`, or NULL. */
const struct bookmark *stitch_bookmark_before(const struct stitch *stitch, uint64_t tick);

void stitch_free(struct stitch *stitch);
