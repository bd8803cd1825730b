/* Who calls certain functions, how often, and for how long. */
#pragma once

#include "analysis/walk.h"

struct call_edge {
    uint32_t callee;
    uint32_t caller; /* NO_FUNCTION where the callee was the outermost frame */
    uint64_t calls;
    /* Of the callee. A recursive call adds nothing to the total: an outer call holds its time. */
    uint64_t self_ns, total_ns;
};

typedef VECTOR(struct call_edge) edge_list;

/* `wanted` says for each function of the trace whether to list its callers. */
must_check struct error *callers_find(struct trace *trace, const struct selection *selection,
                                      const bool *wanted, struct progress *progress,
                                      edge_list *edges);
