/* When a thread went to sleep, so that a wait which we interrupt can end on time. The kernel
 * doesn't say, but the scheduler notes when each thread last ran. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"

struct sleep {
    bool is_asleep;
    bool is_kernel_worker; /* as io_uring has: it never runs the program's code */
    int processor;
    uint64_t switches, last_ran_ns; /* the second is by that processor's own clock */
    uint64_t began_ns;              /* by monotonic_ns, if the caller knows it; or 0 */
    /* By processor, how far its clock is behind. For the threads of one hold to share, or NULL. */
    struct map *lags;
};

/* To be called shortly before the thread is interrupted. */
struct sleep sleep_observe(int tid);

/* For a thread that has since stopped, and nothing more. By monotonic_ns, and never too early: it
 * is the present if nothing is known. */
uint64_t sleep_began_ns(int tid, const struct sleep *sleep);
