/* Writes a trace in the formats of other tools. */
#pragma once

#include "analysis/histogram.h"
#include "analysis/walk.h"

struct export_job {
    struct trace *trace;
    struct selection selection;
    struct progress *progress; /* may be NULL */
    int fd;                    /* stays the caller's */
    uint64_t most_depth;       /* 0 for any */
    uint64_t least_ns;         /* shorter calls are left out */
    bool no_markers;           /* leave out the program's events, counters, frames and flows */
    bool only_markers;         /* for CSV */
    bool off_cpu;              /* for formats that can show that time only in place of other */
    bool on_cpu;               /* the same, for time without that */

    /* What came of it. */
    uint64_t items, too_deep; /* slices, rows or paths written, and slices left out */
    uint64_t markers;         /* of the program, whether or not the format has a place for them */
    uint64_t deepest;
    uint64_t bytes;
    uint64_t kernel_lost;
    struct histogram *durations; /* of the slices, unless it is NULL */
};

/* Chrome's trace event JSON: a timeline by the clock as it was, with a track for each stack. */
must_check struct error *export_chrome(struct export_job *job);

/* The same timeline as Perfetto's packets, with the scheduler's switches and the samples. */
must_check struct error *export_perfetto(struct export_job *job);

/* The same as speedscope's JSON, with a profile for each stack. */
must_check struct error *export_speedscope(struct export_job *job);

/* A row for each call, or with `only_markers` for each of those. */
must_check struct error *export_csv(struct export_job *job);

/* The call tree as a gzipped pprof profile. */
must_check struct error *export_pprof(struct export_job *job);

/* Folded stacks for flame graphs: `outer;inner SELF_NS`, a line for each path. */
must_check struct error *export_folded(struct export_job *job);
