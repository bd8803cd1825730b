/* The rows of the viewer's timeline, which it takes for threads. Zones nest within one.
 *
 * Each thread and each coroutine stack gets its own, until they would be too many for the viewer.
 * From then on, an outermost call borrows a spare lane for as long as it lasts. */
#pragma once

#include "base/keyed.h"
#include "tracy/source.h"

enum tracy_lane_kind {
    LANE_OF_THREAD,
    LANE_OF_COROUTINE,
    LANE_SPARE,
};

struct tracy_lane {
    uint32_t tid; /* the thread's own where that is free, or else made up */
    enum tracy_lane_kind kind;
    uint32_t thread, number; /* the first on it; that of its stack, or among the spares */
    uint64_t zone_ns;        /* of the last begin or end, as it was sent */
    uint64_t free_ns;        /* when its last outermost zone truly ended */

    /* The rest is for threads. */
    uint64_t first_ns, last_ns; /* of its events so far */
    uint64_t sample_ns, switch_ns;
    int64_t unsent_ns; /* what its samples stand for, less what the viewer takes them to */
    uint32_t cpu;      /* 1 + the processor that it is on, or 0 */
    bool has_switched;
};

/* Start with the first two members, and the rest zeroed. */
struct tracy_lanes {
    const struct tracy_source *source;
    struct tracy_wire *wire;
    KEYED(struct tracy_lane *) all, owned; /* by tid, and by owner */
    VECTOR(struct tracy_lane *) unused_spares;
    uint32_t made_up_tids, spares;
};

void tracy_lanes_free(struct tracy_lanes *lanes);

/* Each gives NULL if there is no room for another lane. */
struct tracy_lane *tracy_lane_of_thread(struct tracy_lanes *lanes, uint32_t thread);
struct tracy_lane *tracy_lane_of_coroutine(struct tracy_lanes *lanes, uint32_t stack,
                                           uint32_t thread);
/* One that is free from `ns` on. */
struct tracy_lane *tracy_lane_borrow(struct tracy_lanes *lanes, uint32_t thread, uint64_t ns);

/* Accepts any lane. */
void tracy_lane_give_back(struct tracy_lanes *lanes, struct tracy_lane *lane);

/* NULL for a tid that the viewer was never given. */
struct tracy_lane *tracy_lane_find(const struct tracy_lanes *lanes, uint64_t tid);

void tracy_answer_thread_name(struct tracy_lanes *lanes, const struct tracy_lane *lane);
void tracy_answer_switched_names(struct tracy_lanes *lanes, const struct tracy_lane *lane);
