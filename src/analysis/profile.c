#include "analysis/profile.h"

#include "analysis/contents.h"
#include "analysis/cost.h"
#include "analysis/histogram.h"
#include "analysis/recursion.h"
#include "analysis/sprint.h"
#include "analysis/wording.h"

struct tally {
    struct open_frames open;
    struct frame_sum self, total;
    struct histogram durations;
    uint64_t inferred_ends;
    bool had_frame, has_probes;
};

/* Apart from the tally, which must stay small for the cache. */
struct kernel_tally {
    struct off_cpu total, self;
    uint64_t hits;
    struct kernel_profile sampled;
    uint64_t last_sample; /* the number of the last that it was in, from 1 */
};

/* Of the self steps of single frames. */
struct spread {
    double count, sum, squares;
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
    const struct trace *trace;
    struct profile *profile;
    struct tally *tallies; /* both by function */
    struct kernel_tally *kernel_tallies;
    struct spread *spreads; /* NULL unless variances are wanted */
    uint64_t lump_steps;
    sample_stack sample;
    struct map parked;
    size_t pending_count;
    struct pending_call pending[PENDING_CALLS];
};

static __attribute__((noinline)) void count_pending(struct profiler *profiler)
{
    const struct cost cost = profiler->cost;
    const struct pending_call *end = profiler->pending + profiler->pending_count;
    for (const struct pending_call *call = profiler->pending; call < end; call++) {
        struct tally *tally = &profiler->tallies[call->function];
        struct frame_sum total = {call->steps, tally->has_probes, call->descendants};
        histogram_add(&tally->durations, whole_ns(cost_total_ns(&cost, total)));
    }
    profiler->pending_count = 0;
}

static inline void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    recursion_enter(&profiler->parked, &profiler->tallies[frame->function].open, track, frame);
}

static ALWAYS_INLINE void leave(struct visitor *visitor, const struct track *track,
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

static ALWAYS_INLINE void leave_with_spread(struct visitor *visitor, const struct track *track,
                                            const struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    leave(visitor, track, frame);
    struct spread *spread = &profiler->spreads[frame->function];
    double steps = as_real(MIN(frame->steps - frame->child_steps, profiler->lump_steps));
    spread->count++;
    spread->sum += steps;
    spread->squares += steps * steps;
}

static void sprint_with_spread(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, enter, leave_with_spread);
}

static void leave_outside_sprint(struct visitor *visitor, const struct track *track,
                                 const struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    /* Time off the processor is known, and so is no noise. */
    if (profiler->spreads && !off_cpu_sum(track->off_cpu))
        leave_with_spread(visitor, track, frame);
    else
        leave(visitor, track, frame);
    if (!profiler->tallies[frame->function].open.count)
        off_cpu_add(&profiler->kernel_tallies[frame->function].total, track->off_cpu);
}

static void count_absence(struct visitor *visitor, const struct track *track,
                          const struct frame *frame, const struct absence *absence)
{
    (void)track;
    struct profiler *profiler = (struct profiler *)visitor;
    if (frame->function != NO_FUNCTION)
        off_cpu_add(&profiler->kernel_tallies[frame->function].self, absence->steps);
}

static void count_sample(struct profiler *profiler, const struct payload *payload)
{
    uint64_t number = ++profiler->profile->kernel_samples;
    sample_read_stack(profiler->trace, payload, &profiler->sample);
    vector_each (frame, &profiler->sample) {
        struct kernel_tally *tally = &profiler->kernel_tallies[frame->function];
        if (tally->last_sample != number) {
            tally->last_sample = number;
            tally->sampled.samples++;
            tally->sampled.total_ns += payload->number;
        }
        if (frame == vector_last(&profiler->sample)) {
            tally->sampled.self_samples++;
            tally->sampled.self_ns += payload->number;
        }
    }
}

static void take_payload(struct visitor *visitor, const struct track *track, struct frame *frame,
                         const struct payload *payload)
{
    (void)track;
    struct profiler *profiler = (struct profiler *)visitor;
    if (payload->type == PAYLOAD_KERNEL_LOST)
        profiler->profile->kernel_lost += payload->number;
    if (payload->type != PAYLOAD_SAMPLE)
        return;
    count_sample(profiler, payload);
    if (frame->function != NO_FUNCTION)
        profiler->kernel_tallies[frame->function].hits++;
}

static struct function_profile summarise(const struct profiler *profiler, uint32_t function,
                                         uint64_t untimed_calls)
{
    const struct trace *trace = profiler->trace;
    const struct cost *cost = &profiler->cost;
    const struct tally *tally = &profiler->tallies[function];
    const struct kernel_tally *kernel = &profiler->kernel_tallies[function];
    struct frame_sum self = sum_with_probes(trace, function, tally->self);
    struct cost probes = cost_of_trace(trace, false);
    double probe_ns = cost_of_own_probes(&probes, self);
    struct function_profile row = {
        .function = function,
        .calls = tally->self.calls + untimed_calls,
        .untimed_calls = untimed_calls,
        .is_timed = tally->had_frame,
        .inferred_ends = tally->inferred_ends,
        .self_ns = whole_ns(cost_self_ns(cost, self)),
        .total_ns = whole_ns(cost_total_ns(cost, sum_with_probes(trace, function, tally->total))),
        .min_ns = tally->durations.least,
        .p50_ns = histogram_percentile(&tally->durations, 50),
        .p99_ns = histogram_percentile(&tally->durations, 99),
        .max_ns = tally->durations.greatest,
        .probe_ns = whole_ns(probe_ns),
        .mostly_probes = 2 * probe_ns > as_real(self.steps) * cost->step_ns,
        .off_cpu_ns = cost_off_cpu_ns(cost, kernel->total),
        .self_off_cpu_ns = cost_off_cpu_ns(cost, kernel->self),
        .kernel_samples = kernel->hits,
    };
    if (profiler->spreads && profiler->spreads[function].count > 0) {
        const struct spread *spread = &profiler->spreads[function];
        double in_steps = spread->squares - spread->sum * spread->sum / spread->count;
        row.self_variance = MAX(in_steps, 0) * cost->step_ns * cost->step_ns;
    }
    row.self_ns = MAX(row.self_ns, off_cpu_sum(row.self_off_cpu_ns));
    row.total_ns = MAX(row.total_ns, off_cpu_sum(row.off_cpu_ns));
    row.total_ns = MAX(row.total_ns, MAX(row.self_ns, row.max_ns));
    return row;
}

static void add_rows(const struct profiler *profiler, uint32_t function, uint64_t untimed_calls)
{
    struct profile *profile = profiler->profile;
    struct kernel_tally *kernel = &profiler->kernel_tallies[function];
    kernel->sampled.function = function;
    if (kernel->sampled.samples)
        vector_push(&profile->kernel, kernel->sampled);
    if (!profiler->tallies[function].had_frame && !untimed_calls)
        return;
    struct function_profile row = summarise(profiler, function, untimed_calls);
    profile->calls += row.calls;
    profile->self_ns += row.self_ns;
    off_cpu_add(&profile->off_cpu_ns, cost_off_cpu_ns(&profiler->cost, kernel->self));
    vector_push(&profile->functions, row);
}

struct error *profile_build_with_variance(struct trace *trace, const struct selection *selection,
                                          uint64_t lump_ns, struct progress *progress,
                                          struct profile *profile)
{
    size_t function_count = trace->described.functions.count;
    auto_free struct tally *tallies = allocate(function_count, sizeof *tallies);
    auto_free struct kernel_tally *kernel = allocate(function_count, sizeof *kernel);
    for (uint32_t function = 0; function < function_count; function++)
        tallies[function].has_probes = !function_has_flag(trace, function, FUNCTION_SYSTEM_CALL);
    auto_free struct spread *spreads = lump_ns ? allocate(function_count, sizeof *spreads) : NULL;
    *profile = (struct profile){0};
    struct profiler profiler = {
        .visitor = {.enter = enter,
                    .leave = leave_outside_sprint,
                    .sprint = spreads ? sprint_with_spread : sprint,
                    .payload = take_payload,
                    .absence = count_absence},
        .cost = cost_of_trace(trace, selection->raw),
        .trace = trace,
        .profile = profile,
        .tallies = tallies,
        .kernel_tallies = kernel,
        .spreads = spreads,
        .lump_steps = trace_step_at(trace, lump_ns),
    };
    struct error *error = walk_trace(trace, selection, &profiler.visitor, progress);
    count_pending(&profiler);
    map_free(&profiler.parked);
    vector_free(&profiler.sample);

    auto_free uint64_t *untimed_calls = allocate(function_count, sizeof *untimed_calls);
    if (selection_is_whole(selection))
        trace_untimed_calls(trace, untimed_calls);
    for (uint32_t function = 0; function < function_count; function++) {
        if (!error)
            add_rows(&profiler, function, untimed_calls[function]);
        histogram_free(&tallies[function].durations);
    }
    return error;
}

struct error *profile_build(struct trace *trace, const struct selection *selection,
                            struct progress *progress, struct profile *profile)
{
    return profile_build_with_variance(trace, selection, 0, progress, profile);
}

void profile_free(struct profile *profile)
{
    vector_free(&profile->functions);
    vector_free(&profile->kernel);
}
