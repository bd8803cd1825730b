/* The figures under the timeline, as JSON. Each takes one exact walk of the selection. */
#pragma once

#include "analysis/walk.h"

typedef struct error *panel_writer(struct trace *trace, const struct selection *selection,
                                   struct progress *progress, buffer *out);

/* The rows of `fluoro report`. */
must_check panel_writer panel_functions;

/* The heaviest paths of the call tree, and every pair of caller and callee. */
must_check panel_writer panel_tree;

/* The durations of each function, with the longest call of each bucket. */
must_check panel_writer panel_histograms;
