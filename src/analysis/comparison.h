/* What changed between two profiles. Changes in calls are exact. A change in time is a finding only
 * if it exceeds what two runs of one program could differ by. */
#pragma once

#include "analysis/profile.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

/* One or more functions of one side that stand for one of the other. */
struct side_sums {
    uint32_t function; /* the first of them; NO_FUNCTION if none ran */
    uint64_t calls;
    bool is_timed; /* all its calls are */
    uint64_t total_ns;
    uint64_t self_ns; /* without the time that it was preempted */
    uint64_t blocked_ns, probe_ns;
    double variance; /* of `self_ns` */
};

struct change {
    struct side_sums sides[SIDES];
    int64_t calls;
    bool is_timed; /* on both sides, so that the rest is known */
    int64_t self_ns;
    uint64_t noise_ns;
    bool is_finding;
};

struct comparison {
    VECTOR(struct change) changes; /* the findings by size, then by the change in calls */
    struct change whole;
    bool was_busy; /* other programs took the processor during one of the runs */
};

struct compared_trace {
    const struct trace *trace;
    const struct profile *profile; /* with its variances */
    const uint32_t *groups; /* by function: equal for those that are the same on both sides */
};

/* The most that one disturbance is taken to add to a call: a time slice, of the scheduler or of a
 * hypervisor. */
#define COMPARISON_LUMP_NS UINT64_C(4000000)

/* The only sign of a busy machine where a profile can't tell waiting from work. */
bool profile_has_interrupted_calls(const struct profile *profile);

/* Groups are below `group_count`. The caller frees `changes`. */
struct comparison compare_profiles(const struct compared_trace traces[SIDES], size_t group_count);
