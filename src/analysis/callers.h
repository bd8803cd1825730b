/* Who calls which functions, how often, and for how long. */
#pragma once

#include "analysis/tree.h"

struct call_edge {
    uint32_t callee;
    uint32_t caller; /* NO_FUNCTION where the callee was the outermost frame */
    uint64_t calls;  /* that were timed */
    /* Of the callee. A recursive call adds nothing to the total: an outer call holds its time. */
    uint64_t self_ns, total_ns;
    uint64_t untimed_calls; /* only in an edge of their own, since their callers are unknown */
};

typedef VECTOR(struct call_edge) edge_list;

/* `wanted` says for each function of the trace whether to list its callers; NULL for all. */
edge_list callers_in_tree(const struct trace *trace, const struct tree *tree, const bool *wanted);

must_check struct error *callers_find(struct trace *trace, const struct selection *selection,
                                      const bool *wanted, struct progress *progress,
                                      edge_list *edges);
