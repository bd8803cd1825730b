#include "analysis/profile.h"

#include "analysis/cost.h"
#include "analysis/histogram.h"
#include "analysis/recursion.h"
#include "analysis/sprint.h"

struct tally {
    struct open_frames open;
    struct frame_sum self, total;
    struct histogram durations;
    uint64_t inferred_ends;
    bool had_frame;
};

/* Durations wait here and go into the histograms in a loop of their own, where the cache misses on
 * their buckets overlap. Within the walk each would hold up the events that follow. */
#define PENDING_CALLS 512

struct pending_call {
    uint32_t function;
    uint64_t steps, descendants;
};

struct profiler {
    struct visitor visitor;
    struct cost cost;
    struct tally *tallies; /* by function */
    struct map parked;
    size_t pending_count;
    struct pending_call pending[PENDING_CALLS];
};

static __attribute__((noinline)) void count_pending(struct profiler *profiler)
{
    const struct cost cost = profiler->cost;
    const struct pending_call *end = profiler->pending + profiler->pending_count;
    for (const struct pending_call *call = profiler->pending; call < end; call++) {
        double ns = cost_total_ns(&cost, (struct frame_sum){call->steps, 1, call->descendants});
        histogram_add(&profiler->tallies[call->function].durations, whole_ns(ns));
    }
    profiler->pending_count = 0;
}

static inline void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    recursion_enter(&profiler->parked, &profiler->tallies[frame->function].open, track, frame);
}

static inline void leave(struct visitor *visitor, const struct track *track,
                         const struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    struct tally *tally = &profiler->tallies[frame->function];
    tally->had_frame = true;
    tally->inferred_ends += frame->end == END_INFERRED;
    sum_add_self(&tally->self, frame);
    if (recursion_leave(&profiler->parked, &tally->open, track, frame))
        sum_add_total(&tally->total, frame);
    profiler->pending[profiler->pending_count] =
        (struct pending_call){frame->function, frame->steps, frame->descendants};
    profiler->pending_count += frame->is_call;
    if (profiler->pending_count == PENDING_CALLS)
        count_pending(profiler);
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, enter, leave);
}

static struct function_profile summarise(const struct trace *trace, const struct cost *cost,
                                         uint32_t function, const struct tally *tally)
{
    struct cost probes = cost_of_trace(trace, false);
    double probe_ns = cost_of_own_probes(&probes, tally->self);
    struct function_profile row = {
        .function = function,
        .calls = tally->self.calls,
        .inferred_ends = tally->inferred_ends,
        .self_ns = whole_ns(cost_self_ns(cost, tally->self)),
        .total_ns = whole_ns(cost_total_ns(cost, tally->total)),
        .min_ns = tally->durations.least,
        .p50_ns = histogram_percentile(&tally->durations, 50),
        .p99_ns = histogram_percentile(&tally->durations, 99),
        .max_ns = tally->durations.greatest,
        .probe_ns = whole_ns(probe_ns),
        .mostly_probes = 2 * probe_ns > as_real(tally->self.steps) * cost->step_ns,
    };
    row.total_ns = MAX(row.total_ns, MAX(row.self_ns, row.max_ns));
    return row;
}

struct error *profile_build(struct trace *trace, const struct selection *selection,
                            struct progress *progress, struct profile *profile)
{
    size_t function_count = trace->described.functions.count;
    auto_free struct tally *tallies = allocate(function_count, sizeof *tallies);
    struct profiler profiler = {
        .visitor = {.enter = enter, .leave = leave, .sprint = sprint},
        .cost = cost_of_trace(trace, selection->raw),
        .tallies = tallies,
    };
    struct error *error = walk_trace(trace, selection, &profiler.visitor, progress);
    count_pending(&profiler);
    map_free(&profiler.parked);

    *profile = (struct profile){0};
    for (uint32_t function = 0; function < function_count; function++) {
        if (!error && tallies[function].had_frame) {
            struct function_profile row =
                summarise(trace, &profiler.cost, function, &tallies[function]);
            profile->calls += row.calls;
            profile->self_ns += row.self_ns;
            vector_push(&profile->functions, row);
        }
        histogram_free(&tallies[function].durations);
    }
    return error;
}
