/* How long work tells its caller where it stands. Only the command line draws it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    /* May be called from any thread, and often. `total` is 0 where it is unknown. A NULL `task`
     * says that the work is over. */
    void (*update)(struct progress *self, const char *task, uint64_t done, uint64_t total);
    /* Any thread may set it. A walk or a download then ends soon, and its result is of no use. */
    _Atomic bool is_cancelled;
};

static inline bool progress_is_cancelled(const struct progress *progress)
{
    return progress && progress->is_cancelled;
}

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
