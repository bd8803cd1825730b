/* Turns ticks into nanoseconds, and takes out what the probes added.
 *
 * A tiny function is shorter than a tick of the clock, so one call of it is right only on average,
 * and often comes out negative. Times are therefore summed first and clamped last. */
#pragma once

#include <math.h>

#include "analysis/walk.h"

struct cost {
    double tick_ns;
    double inner_ns; /* of a call's probes, the part that falls within the call */
    double outer_ns; /* and the part that falls to its caller */
};

/* With `raw`, probes cost nothing. */
struct cost cost_of_trace(const struct trace *trace, bool raw);

/* How far the probes' cost in a real program may be from the measured one: its own work runs while
 * they wait for the clock, and they crowd its caches. */
#define COST_ERROR_PERCENT 15

/* Whether that error is large beside `rest_ns`, the time that is left without the probes. */
bool cost_swamps(uint64_t probe_ns, uint64_t rest_ns);

struct slowdown {
    double factor;
    bool is_least; /* the probes swamp the rest, so the true factor may be far greater */
};

struct slowdown cost_slowdown(uint64_t traced_ns, uint64_t probe_ns);

/* Frames added up. `others` are their children for self time, and for total time the reads of the
 * clock within them. */
struct frame_sum {
    uint64_t ticks, calls, others;
};

static inline void sum_add_self(struct frame_sum *sum, const struct frame *frame)
{
    sum->ticks += frame->ticks - frame->child_ticks;
    sum->calls += frame->is_call;
    sum->others += frame->children;
}

static inline void sum_add_total(struct frame_sum *sum, const struct frame *frame)
{
    sum->ticks += frame->ticks;
    sum->calls += frame->is_call;
    sum->others += frame->reads_within;
}

/* A sum of one function's frames as the functions below want it: with only the calls that have a
 * probe's cost inside them. */
static inline struct frame_sum sum_with_probes(const struct trace *trace, uint32_t function,
                                               struct frame_sum sum)
{
    sum.calls = function_reads(trace, function) == READS_OF_TIMED ? sum.calls : 0;
    return sum;
}

/* The conversion of a signed number is one instruction, and true counts are far below the sign. */
static inline double as_real(uint64_t count)
{
    return (double)(int64_t)count;
}

static inline int compare_reals(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static inline double cost_of_own_probes(const struct cost *cost, struct frame_sum self)
{
    return as_real(self.calls) * cost->inner_ns + as_real(self.others) * cost->outer_ns;
}

static inline double cost_self_ns(const struct cost *cost, struct frame_sum self)
{
    return as_real(self.ticks) * cost->tick_ns - cost_of_own_probes(cost, self);
}

static inline double cost_of_reads(const struct cost *cost, uint64_t reads)
{
    return as_real(reads) * (cost->inner_ns + cost->outer_ns) / READS_OF_TIMED;
}

static inline double cost_total_ns(const struct cost *cost, struct frame_sum total)
{
    return as_real(total.ticks) * cost->tick_ns - as_real(total.calls) * cost->inner_ns -
           cost_of_reads(cost, total.others);
}

/* For a frame that has ended, and had these samples in probes. 0 unless they are enough to tell. */
double cost_excess_ns(const struct trace *trace, const struct frame *frame, uint64_t sampled_ns,
                      uint64_t samples);

/* Of a frame that is being left. */
static inline double cost_duration_ns(const struct cost *cost, const struct track *track,
                                      const struct frame *frame)
{
    return cost_total_ns(cost, (struct frame_sum){frame->ticks, frame->reads == READS_OF_TIMED,
                                                  frame->reads_within}) -
           track->excess_ns;
}

static inline double cost_own_ns(const struct cost *cost, const struct frame *frame)
{
    return cost_self_ns(cost, (struct frame_sum){frame->ticks - frame->child_ticks,
                                                 frame->reads == READS_OF_TIMED, frame->children});
}

/* Rounds, and clamps to between 0 and 146 years. */
static inline uint64_t whole_ns(double ns)
{
    const double longest = 0x1p62;
    /* The sign of a tiny call is a coin toss, and only integers are clamped without a branch. */
    int64_t whole = (int64_t)(likely(fabs(ns) < longest) ? ns + 0.5 : copysign(longest, ns));
    return MAX(whole, 0);
}

/* By the clock as it was. */
static inline uint64_t cost_ticks_ns(const struct cost *cost, uint64_t ticks)
{
    return whole_ns(as_real(ticks) * cost->tick_ns);
}

static inline struct off_cpu cost_off_cpu_ns(const struct cost *cost, struct off_cpu ticks)
{
    return (struct off_cpu){cost_ticks_ns(cost, ticks.blocked),
                            cost_ticks_ns(cost, ticks.preempted)};
}
