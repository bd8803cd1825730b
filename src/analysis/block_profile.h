/* How often each block, edge and path of one function ran, and where samples hit it. */
#pragma once

#include "analysis/block_paths.h"
#include "analysis/walk.h"

struct block_profile {
    uint64_t *runs;    /* by block */
    edge_counts edges; /* by `from`, then `to`; also those of the graph that were never taken */
    path_list paths;
    bool
        is_unordered; /* some blocks were only counted: no selection applies, and paths are inferred
                       */
    bool has_gaps;    /* some blocks are missing */
    /* By an address in the instruction: samples that hit it, and those beneath its call. */
    struct map samples, samples_beneath;
    struct map self_ns, beneath_ns; /* the same: the time that those stand for */
    struct map inlined;             /* the same: 1 + the innermost function that is inlined there */
    bool was_polled;                /* so its samples tell no instruction */
};

/* `graphs` are the trace's, and need not hold `graph` if the function has only samples. */
must_check struct error *block_profile_build(struct trace *trace, const struct selection *selection,
                                             const struct block_graphs *graphs,
                                             const struct block_graph *graph,
                                             struct progress *progress,
                                             struct block_profile *profile);
void block_profile_free(struct block_profile *profile);

/* The first edge from `block`, and their number. */
const struct block_count *block_profile_edges(const struct block_profile *profile, uint32_t block,
                                              size_t *count);
