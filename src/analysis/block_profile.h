/* How often each block, edge and path of one function ran, and where samples hit it. */
#pragma once

#include "analysis/block_paths.h"
#include "analysis/walk.h"

/* The samples that hit an instruction, and those beneath its call, with the time they stand for. */
struct code_samples {
    uint64_t own, beneath, self_ns, beneath_ns;
    uint32_t inlined; /* the innermost function that is inlined there, or NO_FUNCTION */
};

struct block_profile {
    uint64_t *runs;    /* by block */
    edge_counts edges; /* by `from`, then `to`; also those of the graph that were never taken */
    path_list paths;
    /* Some blocks were only counted: no selection applies, and paths are inferred. */
    bool is_unordered;
    bool has_gaps;                      /* some blocks are missing */
    KEYED(struct code_samples) samples; /* by an address in the instruction */
    bool was_polled;                    /* so its samples tell no instruction */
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
