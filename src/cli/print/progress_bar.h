/* Draws progress on stderr, only where that is a terminal and the work has taken over a second. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/progress.h"

struct progress_bar {
    struct progress progress;
    pthread_mutex_t lock;  /* guards the rest */
    uint64_t next_draw_ns; /* 0 while no work is under way */
    bool drawn;
};

/* Returns what to pass to the work, which is NULL without a terminal. `progress_finish` wipes the
 * line; after it the bar can serve other work. */
struct progress *progress_bar_start(struct progress_bar *bar);
