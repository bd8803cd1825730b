/* Writes a trace in the formats of other tools. */
#pragma once

#include "analysis/walk.h"

struct export_job {
    struct trace *trace;
    struct selection selection;
    struct progress *progress; /* may be NULL */
    int fd;                    /* stays the caller's */
    uint64_t most_depth;       /* for timelines; 0 for any */

    /* What came of it. */
    uint64_t items, too_deep; /* slices or paths written, and slices left out */
    uint64_t bytes;
};

/* Chrome's trace event JSON: a timeline by the clock as it was, with a track for each stack. */
must_check struct error *export_chrome(struct export_job *job);

/* Folded stacks for flame graphs: `outer;inner SELF_NS`, a line for each path. */
must_check struct error *export_folded(struct export_job *job);
