#include "analysis/profile.h"

#include "analysis/cost.h"
#include "analysis/histogram.h"
#include "analysis/recursion.h"

struct tally {
    struct open_frames open;
    struct frame_sum self, total;
    struct histogram durations;
    uint64_t inferred_ends;
    bool had_frame;
};

struct profiler {
    struct visitor visitor;
    struct cost cost;
    struct tally *tallies; /* by function */
    struct map parked;
};

static void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    recursion_enter(&profiler->parked, &profiler->tallies[frame->function].open, track, frame);
}

static void leave(struct visitor *visitor, const struct track *track, const struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    struct tally *tally = &profiler->tallies[frame->function];
    tally->had_frame = true;
    tally->inferred_ends += frame->end == END_INFERRED;
    sum_add_self(&tally->self, frame);
    if (recursion_leave(&profiler->parked, &tally->open, track, frame))
        sum_add_total(&tally->total, frame);
    if (likely(frame->is_call))
        histogram_add(&tally->durations, whole_ns(cost_duration_ns(&profiler->cost, frame)));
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
        .visitor = {.enter = enter, .leave = leave},
        .cost = cost_of_trace(trace, selection->raw),
        .tallies = tallies,
    };
    struct error *error = walk_trace(trace, selection, &profiler.visitor, progress);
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
