/* How long work tells its caller where it stands. Only the command line draws it. */
#pragma once

#include <stdint.h>

struct progress {
    /* May be called from any thread, and often. `total` is 0 where it is unknown. A NULL `task`
     * says that the work is over. */
    void (*update)(struct progress *self, const char *task, uint64_t done, uint64_t total);
};

/* `progress` may be NULL. */
static inline void progress_update(struct progress *progress, const char *task, uint64_t done,
                                   uint64_t total)
{
    if (progress)
        progress->update(progress, task, done, total);
}

static inline void progress_finish(struct progress *progress)
{
    progress_update(progress, 0, 0, 0);
}
