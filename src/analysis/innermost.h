/* Weighs events against samples. docs/commands.md gives the reasons.
 *
 * The unit is the time for which a function was the innermost timed call: its own, and that of all
 * beneath it that has no events. Events measure that time by the clock, with the probes in it.
 * Samples tell how much of it was work, probes and waiting, but only if there are enough. */
#pragma once

#include "analysis/sample_path.h"
#include "trace/counts.h"

/* The probes' true cost in one function is seldom further from the calibrated one than twice this.
 */
#define PROBE_DEVIATION 0.5

/* In nanoseconds, like all that is here. */
struct time_split {
    double cpu, blocked, preempted;
};

static inline double split_sum(struct time_split split)
{
    return split.cpu + split.blocked + split.preempted;
}

static inline void split_add(struct time_split *sum, struct time_split more, double factor)
{
    sum->cpu += factor * more.cpu;
    sum->blocked += factor * more.blocked;
    sum->preempted += factor * more.preempted;
}

/* What some samples stand for. */
struct sampled_time {
    double work, probes, waiting;
    double count;         /* of work */
    double after_syscall; /* a part of work */
};

void sampled_time_add(struct sampled_time *sum, struct sampled_time more);
struct sampled_time sampled_time_of(const struct sample *sample);

struct measured_time {
    double wall;
    double probes;             /* as their cost was calibrated */
    double stretches;          /* between two events, that make it up */
    double blocked, preempted; /* if switches were recorded */
};

struct innermost_time {
    struct measured_time measured;
    struct sampled_time sampled;
    struct time_split total; /* of its timed calls, with all beneath them, by events */

    struct time_split best; /* without the probes */
    double probes, variance;
    double trust;       /* the weight of events in `best.cpu`, up to 1 */
    double hidden_part; /* of `best.cpu`, which samples can't see: it was in the kernel */
    bool is_split;      /* among the functions that its samples show */
};

/* What is known of all functions together. */
struct evidence {
    bool has_sampler, has_switches;
    bool is_wholly_timed;       /* no function with probes has calls without events */
    double samples, sampled_ns; /* on the processor */
    double cpu_ns, queued_ns;   /* as the system counts them, or 0 */
};

void evidence_add_sample(struct evidence *evidence, const struct sample *sample);
void evidence_add_count(struct evidence *evidence, const struct count *count);
/* Fills in the flags, once all is added. */
void evidence_finish(struct evidence *evidence, const struct trace *trace);

/* Whether these samples are enough to give time to a function. */
bool evidence_suffices(const struct evidence *evidence, struct sampled_time samples);

/* What one sample stands for. */
double evidence_period_ns(const struct evidence *evidence);

/* `times[0]` is the time outside any timed call. Sets the second group of members in each. */
void innermost_estimate(struct innermost_time *times, size_t count,
                        const struct evidence *evidence);

struct share {
    double part, deviation;
};

/* Of its CPU time, by some of its samples. */
struct share innermost_cpu_share(const struct innermost_time *time, struct sampled_time samples);

/* The part of `time` that belongs to some of its samples. */
struct time_split innermost_share(const struct innermost_time *time, struct sampled_time samples);
