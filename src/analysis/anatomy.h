/* All that happened in two single calls, merged by path so that they can stand side by side. */
#pragma once

#include "analysis/cost.h"
#include "analysis/durations.h"

enum subject {
    SUBJECT_SLOWEST,
    SUBJECT_TYPICAL,
    SUBJECT_COUNT,
};

enum {
    /* The calls themselves. As a link it means "none". */
    ANATOMY_ROOT = 0,
    ANATOMY_MOST_MARKERS = 8,
};

struct anatomy_sums {
    uint64_t calls; /* or samples */
    double total_ns, self_ns;
    struct off_cpu off_cpu; /* in ticks */
};

struct anatomy_node {
    uint32_t function;
    bool is_sampled; /* the innermost function of samples, which has no timed call there */
    uint32_t first_child, next_sibling;
    struct anatomy_sums sums[SUBJECT_COUNT];
};

struct anatomy_marker {
    uint64_t ticks; /* since the start of the call */
    char *description;
};

struct anatomy_call {
    VECTOR(uint32_t) callers; /* the outermost first */
    enum frame_end end;
    char *argument;                        /* described, or NULL */
    VECTOR(struct anatomy_marker) markers; /* the first few */
    uint64_t marker_count, lost_events;
};

struct anatomy {
    VECTOR(struct anatomy_node) nodes;
    struct anatomy_call calls[SUBJECT_COUNT];
    bool has_typical;    /* that is another call than the slowest */
    bool has_more_paths; /* than there was room for; their time is in their callers' totals */
};

/* Of the slowest call, and a typical one of its function. `durations` are from the same selection
 * and `wanted`, and have a call. Free `anatomy` also after an error. */
must_check struct error *anatomy_build(struct trace *trace, const struct selection *selection,
                                       const bool *wanted, const struct durations *durations,
                                       struct progress *progress, struct anatomy *anatomy);

void anatomy_free(struct anatomy *anatomy);
