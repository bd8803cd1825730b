#include "export/paths.h"

#include <inttypes.h>

/* Gigabytes in any format. Paths grow with the square of the depth, so a recursion of 70,000 levels
 * has more. */
#define MOST_FRAMES (UINT64_C(1) << 31)
/* Telling the progress takes a lock and the time, which is more than a path costs. */
#define PATHS_PER_UPDATE 1024
/* No flame graph is taller to any purpose. */
#define MOST_SUGGESTED_DEPTH 1000

static struct error *check_length(const struct tree *tree)
{
    uint64_t frames = 0;
    size_t depth = 0, deepest = 0;
    for (uint32_t at = tree_next(tree, TREE_ROOT, &depth); at; at = tree_next(tree, at, &depth)) {
        frames += depth;
        deepest = MAX(deepest, depth);
    }
    if (frames <= MOST_FRAMES)
        return NULL;
    return error_hint(error_new("the paths are up to %zu levels deep, and have %" PRIu64
                                " frames in all: too many to write",
                                deepest, frames),
                      "--depth %" PRIu64 " merges the deeper calls into their callers",
                      MIN(MOST_FRAMES / tree->nodes.count, MOST_SUGGESTED_DEPTH));
}

struct error *paths_build(struct export_job *job, const uint32_t *same_as, struct tree *tree)
{
    struct tree_options options = {same_as, job->least_ns, job->most_depth};
    struct error *error = tree_build(job->trace, &job->selection, &options, job->progress, tree);
    job->kernel_lost = tree->kernel_lost;
    return error ? error : check_length(tree);
}

void paths_count(struct export_job *job, const struct tree *tree)
{
    if (++job->items % PATHS_PER_UPDATE == 0)
        progress_update(job->progress, "writing paths", job->items, tree->nodes.count);
}
