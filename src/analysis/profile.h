/* The calls and times of each function. */
#pragma once

#include "analysis/walk.h"

/* Times are the best estimate of the untraced run, or with `raw` what the probes measured. */
struct function_profile {
    uint32_t function;
    bool is_timed;      /* false if neither events nor samples tell of its times */
    bool mostly_probes; /* its self time rests on events, and is less than the probes' cost */
    uint64_t calls;
    uint64_t untimed_calls; /* those of them that were only counted */
    uint64_t inferred_ends;
    uint64_t self_ns, self_error_ns; /* the second is half of a 95% interval */
    uint64_t total_ns;               /* counts recursion once; at least `self_ns` and `max_ns` */
    uint64_t min_ns, p50_ns, p99_ns, max_ns; /* of one timed call; 0 without any */
    uint64_t probe_ns;                       /* what the probes added to its self time */
    struct off_cpu off_cpu_ns;               /* within `total_ns`, by the scheduler's switches */
    struct off_cpu self_off_cpu_ns;          /* by those, or else estimated */
    uint64_t samples;                        /* in its own code */
    uint64_t inlined_ns;     /* of others' CPU time, in its code that was inlined there */
    uint64_t kernel_samples; /* that hit it as the innermost frame */
    double self_variance;    /* see profile_build_with_variance */
};

/* Means something if the profile `knows_cpu`. */
static inline uint64_t function_cpu_ns(const struct function_profile *row)
{
    return row->self_ns - MIN(off_cpu_sum(row->self_off_cpu_ns), row->self_ns);
}

/* A function of the kernel, as far as samples tell. */
struct kernel_profile {
    uint32_t function;
    uint64_t samples, total_ns;     /* with it anywhere on the stack */
    uint64_t self_samples, self_ns; /* with it innermost */
};

struct profile {
    VECTOR(struct function_profile) functions; /* those that ran, by id */
    uint64_t calls, self_ns;                   /* of them all */
    struct off_cpu off_cpu_ns;                 /* within their self times */
    VECTOR(struct kernel_profile) kernel;      /* by id */
    uint64_t kernel_samples, kernel_lost;
    uint64_t samples;  /* of work, that have a share */
    bool is_estimated; /* with their help, though there may be none in a short run */
    bool knows_cpu;    /* by that or by switches, so that waiting is told from work */
};

must_check struct error *profile_build(struct trace *trace, const struct selection *selection,
                                       struct progress *progress, struct profile *profile);

/* Also gives the variance of each self time, in ns², from its samples and the spread of its single
 * calls. Those count as `lump_ns` at most, so that one long call is not taken for noise. */
must_check struct error *profile_build_with_variance(struct trace *trace,
                                                     const struct selection *selection,
                                                     uint64_t lump_ns, struct progress *progress,
                                                     struct profile *profile);

struct growth {
    /* As that of a visitor. */
    bool (*await_more)(void *context, uint64_t offset);
    void *context;
};

/* Of all of a trace that is still being written, without the rows of inlined code. The percentiles
 * and the least time take out the probes' cost as it was known when the calls were read; all else
 * goes by the last clock. */
must_check struct error *profile_build_growing(struct trace *trace, const struct growth *growth,
                                               struct progress *progress, struct profile *profile);

void profile_free(struct profile *profile);
