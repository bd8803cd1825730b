/* The calls and times of each function. */
#pragma once

#include "analysis/walk.h"

struct function_profile {
    uint32_t function;
    uint64_t calls;
    uint64_t inferred_ends;
    uint64_t self_ns;
    uint64_t total_ns; /* counts recursion once; at least `self_ns` and `max_ns` */
    uint64_t min_ns, p50_ns, p99_ns, max_ns; /* of one call; 0 without calls */
    uint64_t probe_ns;                       /* what the probes added to its self time */
    bool mostly_probes;                      /* more than half of its self time as measured */
};

struct profile {
    VECTOR(struct function_profile) functions; /* those that had a frame, by id */
    uint64_t calls, self_ns;                   /* of them all */
};

/* The caller frees `profile->functions`. */
must_check struct error *profile_build(struct trace *trace, const struct selection *selection,
                                       struct progress *progress, struct profile *profile);
