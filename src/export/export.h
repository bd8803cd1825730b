/* Writes a trace in the formats of other tools. */
#pragma once

#include "analysis/histogram.h"
#include "analysis/walk.h"

struct export_job {
    struct trace *trace;
    struct selection selection;
    struct progress *progress; /* may be NULL */
    int fd;                    /* stays the caller's */
    uint64_t most_depth;       /* for timelines; 0 for any */
    uint64_t least_ns;         /* shorter calls are left out */
    bool no_markers;           /* leave out the program's events, counters, frames and flows */
    bool off_cpu;              /* for formats that can show that time only in place of other */

    /* What came of it. */
    uint64_t items, too_deep; /* slices, rows or paths written, and slices left out */
    uint64_t markers;
    uint64_t bytes;
    uint64_t kernel_lost;
    struct histogram *durations; /* of the slices, unless it is NULL */
};

/* Chrome's trace event JSON: a timeline by the clock as it was, with a track for each stack. */
must_check struct error *export_chrome(struct export_job *job);

/* Folded stacks for flame graphs: `outer;inner SELF_NS`, a line for each path. */
must_check struct error *export_folded(struct export_job *job);
