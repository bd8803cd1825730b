#include "analysis/profile.h"

#include "analysis/alike.h"
#include "analysis/contents.h"
#include "analysis/cost.h"
#include "analysis/estimate.h"
#include "analysis/histogram.h"
#include "analysis/inlined_rows.h"
#include "analysis/recursion.h"
#include "analysis/sprint.h"

/* Half of a 95% interval, in standard deviations. */
#define INTERVAL_DEVIATIONS 1.96

struct tally {
    struct frame_sum self, total;
    struct histogram durations;
    struct frame_sum longest;
    uint64_t inferred_ends;
    bool had_frame, is_timed;
};

/* Apart from the tally, which must stay small for the cache. */
struct kernel_tally {
    struct off_cpu total, self;
    uint64_t hits, untimed_calls;
    struct kernel_profile sampled;
    uint64_t last_sample; /* the number of the last that it was in, from 1 */
};

/* Of the self ticks of single frames. */
struct spread {
    double count, sum, squares;
};

/* Durations wait here and go into the histograms in a loop of their own, where the cache misses on
 * their buckets overlap. Within the walk each would hold up the events that follow. */
#define PENDING_CALLS 512

struct pending_call {
    uint32_t function;
    uint64_t ticks, reads_within, count;
};

struct profiler {
    struct visitor visitor;
    struct cost cost;
    const struct trace *trace;
    const struct growth *growth; /* or NULL */
    struct profile *profile;
    struct alike *alike;
    VECTOR(struct open_frames) open; /* these three by function */
    VECTOR(struct tally) tallies;
    VECTOR(struct kernel_tally) kernel_tallies;
    VECTOR(struct spread) spreads; /* empty unless variances are wanted */
    uint64_t lump_ticks;
    struct estimator estimator;
    struct map parked;
    size_t pending_count;
    struct pending_call pending[PENDING_CALLS];
};

static __attribute__((noinline)) void count_pending(struct profiler *profiler)
{
    const struct cost cost = profiler->cost;
    const struct pending_call *end = profiler->pending + profiler->pending_count;
    for (const struct pending_call *call = profiler->pending; call < end; call++) {
        struct tally *tally = &profiler->tallies.items[call->function];
        struct frame_sum total = {call->ticks, tally->is_timed, call->reads_within};
        uint64_t ns = whole_ns(cost_total_ns(&cost, total));
        if (unlikely(ns >= tally->durations.greatest))
            tally->longest = total;
        histogram_add_many(&tally->durations, ns, call->count);
    }
    profiler->pending_count = 0;
}

static inline void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    recursion_enter(&profiler->parked, &profiler->open.items[frame->function], track, frame);
}

static ALWAYS_INLINE void leave(struct visitor *visitor, const struct track *track,
                                const struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    struct tally *tally = &profiler->tallies.items[frame->function];
    tally->had_frame = true;
    tally->inferred_ends += frame->end == END_INFERRED;
    sum_add_self(&tally->self, frame);
    if (recursion_leave(&profiler->parked, &profiler->open.items[frame->function], track, frame))
        sum_add_total(&tally->total, frame);
    uint64_t ticks = frame->ticks;
    if (unlikely(track->excess_ns != 0))
        ticks = whole_ns(as_real(ticks) - track->excess_ns / profiler->cost.tick_ns);
    profiler->pending[profiler->pending_count] =
        (struct pending_call){frame->function, ticks, frame->reads_within, 1};
    profiler->pending_count += frame->is_call;
    if (profiler->pending_count == PENDING_CALLS)
        count_pending(profiler);
}

static void add_alike(void *context, const struct alike_calls *calls)
{
    struct profiler *profiler = context;
    struct tally *tally = &profiler->tallies.items[calls->function];
    uint64_t count = calls->count, ticks = count * calls->ticks;
    tally->had_frame = true;
    tally->self.ticks += ticks;
    tally->self.calls += count;
    if (calls->caller != NO_FUNCTION) {
        /* This may wrap around, until the caller's own frame is added. */
        profiler->tallies.items[calls->caller].self.ticks -= ticks;
        profiler->tallies.items[calls->caller].self.others += count;
    }
    if (calls->is_outermost) {
        tally->total.ticks += ticks;
        tally->total.calls += count;
        tally->total.others += count * calls->reads_within;
    }
    profiler->pending[profiler->pending_count++] =
        (struct pending_call){calls->function, calls->ticks, calls->reads_within, count};
    if (profiler->pending_count == PENDING_CALLS)
        count_pending(profiler);
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    struct profiler *profiler = (struct profiler *)visitor;
    for (size_t count = events->count, before = SIZE_MAX; events->at != before;) {
        alike_sprint(profiler->alike, events, track, profiler->open.items);
        before = events->at;
        events->count = MIN(before + 1, count);
        sprint_with(events, track, visitor, enter, leave);
        events->count = count;
    }
}

static ALWAYS_INLINE void leave_with_spread(struct visitor *visitor, const struct track *track,
                                            const struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)visitor;
    leave(visitor, track, frame);
    struct spread *spread = &profiler->spreads.items[frame->function];
    double ticks = as_real(MIN(frame->ticks - frame->child_ticks, profiler->lump_ticks));
    spread->count++;
    spread->sum += ticks;
    spread->squares += ticks * ticks;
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
    if (profiler->spreads.count && !off_cpu_sum(track->off_cpu))
        leave_with_spread(visitor, track, frame);
    else
        leave(visitor, track, frame);
    if (!profiler->open.items[frame->function].count)
        off_cpu_add(&profiler->kernel_tallies.items[frame->function].total, track->off_cpu);
}

static void count_absence(struct visitor *visitor, const struct track *track,
                          const struct frame *frame, const struct absence *absence)
{
    (void)track;
    struct profiler *profiler = (struct profiler *)visitor;
    if (frame->function != NO_FUNCTION)
        off_cpu_add(&profiler->kernel_tallies.items[frame->function].self, absence->ticks);
}

static void take_sample(struct visitor *visitor, const struct track *track,
                        const struct frame *frame, size_t depth, const struct sample *sample)
{
    (void)track;
    struct profiler *profiler = (struct profiler *)visitor;
    if (sample_has_share(sample)) {
        estimator_add_sample(&profiler->estimator, profiler->trace, sample,
                             OPEN_CALLS(frame, depth));
        return;
    }
    uint64_t number = ++profiler->profile->kernel_samples;
    for (size_t i = 0; i < sample->depth; i++) {
        struct kernel_tally *tally = &profiler->kernel_tallies.items[sample->frames[i].function];
        if (tally->last_sample != number) {
            tally->last_sample = number;
            tally->sampled.samples++;
            tally->sampled.total_ns += sample->ns;
        }
        if (i + 1 == sample->depth) {
            tally->sampled.self_samples++;
            tally->sampled.self_ns += sample->ns;
        }
    }
    if (frame->function != NO_FUNCTION)
        profiler->kernel_tallies.items[frame->function].hits++;
}

static void take_count(struct visitor *visitor, const struct count *count)
{
    struct profiler *profiler = (struct profiler *)visitor;
    evidence_add_count(&profiler->estimator.evidence, count);
    if (count->type == COUNT_CALLS)
        profiler->kernel_tallies.items[count->function].untimed_calls += count->amount;
}

static void take_payload(struct visitor *visitor, const struct track *track, struct frame *frame,
                         const struct payload *payload)
{
    (void)track, (void)frame;
    if (payload->type == PAYLOAD_KERNEL_LOST)
        ((struct profiler *)visitor)->profile->kernel_lost += payload->number;
}

static void measure(struct profiler *profiler, uint32_t function)
{
    const struct trace *trace = profiler->trace;
    struct cost cost = cost_of_trace(trace, false);
    const struct tally *tally = &profiler->tallies.items[function];
    const struct kernel_tally *kernel = &profiler->kernel_tallies.items[function];
    struct innermost_time *time = estimator_time_of(&profiler->estimator, function);
    time->measured = (struct measured_time){
        .wall = as_real(tally->self.ticks) * cost.tick_ns,
        .probes = cost_of_own_probes(&cost, sum_with_probes(trace, function, tally->self)),
        .stretches = as_real(MAX(tally->self.calls, tally->had_frame) + tally->self.others),
        .blocked = as_real(kernel->self.blocked) * cost.tick_ns,
        .preempted = as_real(kernel->self.preempted) * cost.tick_ns,
    };
    time->total = (struct time_split){0, as_real(kernel->total.blocked) * cost.tick_ns,
                                      as_real(kernel->total.preempted) * cost.tick_ns};
    time->total.cpu = cost_total_ns(&cost, sum_with_probes(trace, function, tally->total)) -
                      split_sum(time->total);
}

/* By events alone. */
static struct function_profile summarise(const struct profiler *profiler, uint32_t function,
                                         const struct measured_time *measured)
{
    const struct trace *trace = profiler->trace;
    const struct cost *cost = &profiler->cost;
    const struct tally *tally = &profiler->tallies.items[function];
    const struct kernel_tally *kernel = &profiler->kernel_tallies.items[function];
    struct function_profile row = {
        .function = function,
        .calls = tally->self.calls + kernel->untimed_calls,
        .untimed_calls = kernel->untimed_calls,
        .is_timed = tally->had_frame,
        .inferred_ends = tally->inferred_ends,
        .self_ns = whole_ns(cost_self_ns(cost, sum_with_probes(trace, function, tally->self))),
        .total_ns = whole_ns(cost_total_ns(cost, sum_with_probes(trace, function, tally->total))),
        .max_ns = whole_ns(cost_total_ns(cost, tally->longest)),
        .probe_ns = whole_ns(measured->probes),
        .mostly_probes = 2 * measured->probes > measured->wall,
        .off_cpu_ns = cost_off_cpu_ns(cost, kernel->total),
        .self_off_cpu_ns = cost_off_cpu_ns(cost, kernel->self),
        .kernel_samples = kernel->hits,
    };
    if (profiler->spreads.count && profiler->spreads.items[function].count > 0) {
        const struct spread *spread = &profiler->spreads.items[function];
        double in_ticks = spread->squares - spread->sum * spread->sum / spread->count;
        row.self_variance = MAX(in_ticks, 0) * cost->tick_ns * cost->tick_ns;
    }
    row.self_ns = MAX(row.self_ns, off_cpu_sum(row.self_off_cpu_ns));
    row.total_ns = MAX(row.total_ns, row.max_ns);
    return row;
}

static void take_estimate(const struct profiler *profiler, const struct innermost_time *time,
                          const struct estimate *estimate, struct function_profile *row)
{
    row->is_timed = true;
    row->mostly_probes &= 2 * time->trust > 1 && !row->untimed_calls;
    row->self_off_cpu_ns =
        (struct off_cpu){whole_ns(estimate->self.blocked), whole_ns(estimate->self.preempted)};
    row->self_ns = whole_ns(estimate->self.cpu) + off_cpu_sum(row->self_off_cpu_ns);
    row->total_ns = whole_ns(split_sum(estimate->total));
    row->probe_ns = whole_ns(time->probes);
    if (profiler->estimator.evidence.has_switches)
        row->off_cpu_ns = (struct off_cpu){
            MAX(whole_ns(estimate->total.blocked), row->self_off_cpu_ns.blocked),
            MAX(whole_ns(estimate->total.preempted), row->self_off_cpu_ns.preempted)};
}

static void add_row(struct profiler *profiler, uint32_t function, const struct estimate *estimate)
{
    struct profile *profile = profiler->profile;
    const struct tally *tally = &profiler->tallies.items[function];
    const struct innermost_time *time = estimator_time_of(&profiler->estimator, function);
    struct function_profile row = summarise(profiler, function, &time->measured);
    double variance = pow(time->measured.probes * PROBE_DEVIATION, 2);
    if (profile->is_estimated) {
        take_estimate(profiler, time, estimate, &row);
        /* Calls that no sample hit may yet have taken a period or two. */
        variance =
            estimate->variance +
            (row.untimed_calls ? pow(evidence_period_ns(&profiler->estimator.evidence), 2) : 0);
    }
    if (!tally->had_frame && !row.calls && !row.self_ns && !row.total_ns)
        return;
    row.self_variance += profile->is_estimated && profiler->spreads.count ? variance : 0;
    row.samples = estimate->samples;
    row.self_error_ns = whole_ns(INTERVAL_DEVIATIONS * sqrt(MAX(variance, 0)));
    row.total_ns = MAX(row.total_ns, MAX(row.self_ns, off_cpu_sum(row.off_cpu_ns)));
    row.max_ns = MIN(row.max_ns, row.total_ns);
    row.min_ns = MIN(tally->durations.least, row.max_ns);
    row.p50_ns = MIN(histogram_percentile(&tally->durations, 50), row.max_ns);
    row.p99_ns = MIN(histogram_percentile(&tally->durations, 99), row.max_ns);
    profile->calls += row.calls;
    profile->self_ns += row.self_ns;
    profile->samples += row.samples;
    off_cpu_add(&profile->off_cpu_ns, row.self_off_cpu_ns);
    vector_push(&profile->functions, row);
}

static void add_rows(struct profiler *profiler, bool raw)
{
    struct profile *profile = profiler->profile;
    struct estimator *estimator = &profiler->estimator;
    size_t count = profiler->tallies.count;
    evidence_finish(&estimator->evidence, profiler->trace);
    profile->is_estimated = estimator->evidence.has_sampler && !raw;
    profile->knows_cpu = profile->is_estimated || estimator->evidence.has_switches;
    for (uint32_t function = 0; function < count; function++)
        measure(profiler, function);
    auto_free struct estimate *estimates = estimator_solve(estimator, count);
    for (uint32_t function = 0; function < count; function++) {
        struct kernel_profile *sampled = &profiler->kernel_tallies.items[function].sampled;
        sampled->function = function;
        if (sampled->samples)
            vector_push(&profile->kernel, *sampled);
        add_row(profiler, function, &estimates[function]);
    }
}

static void fit_to_functions(struct profiler *profiler)
{
    size_t old = profiler->tallies.count, count = profiler->trace->described.functions.count;
    vector_resize(&profiler->open, count);
    vector_resize(&profiler->tallies, count);
    vector_resize(&profiler->kernel_tallies, count);
    if (profiler->lump_ticks)
        vector_resize(&profiler->spreads, count);
    /* What was the unknown function is now a known one. */
    if (old && count > old) {
        profiler->kernel_tallies.items[count - 1] = profiler->kernel_tallies.items[old - 1];
        profiler->kernel_tallies.items[old - 1] = (struct kernel_tally){0};
    }
    for (uint32_t function = old ? old - 1 : 0; function < count; function++)
        profiler->tallies.items[function].is_timed =
            function_reads(profiler->trace, function) == READS_OF_TIMED;
}

static bool await_more(struct visitor *visitor, uint64_t offset)
{
    struct profiler *profiler = (struct profiler *)visitor;
    bool has_more = profiler->growth->await_more(profiler->growth->context, offset);
    fit_to_functions(profiler);
    profiler->cost = cost_of_trace(profiler->trace, false);
    return has_more;
}

static struct error *build(struct trace *trace, const struct selection *selection, uint64_t lump_ns,
                           const struct growth *growth, struct progress *progress,
                           struct profile *profile)
{
    *profile = (struct profile){0};
    struct profiler profiler = {
        .visitor = {.enter = enter,
                    .leave = leave_outside_sprint,
                    .sprint = lump_ns ? sprint_with_spread : sprint,
                    .payload = take_payload,
                    .absence = count_absence,
                    .sample = take_sample,
                    .count = take_count,
                    .await_more = growth ? await_more : NULL},
        .cost = cost_of_trace(trace, selection->raw),
        .trace = trace,
        .growth = growth,
        .profile = profile,
        .lump_ticks = trace_tick_at(trace, lump_ns),
    };
    fit_to_functions(&profiler);
    profiler.alike = alike_open(add_alike, &profiler);
    struct error *error = walk_trace(trace, selection, &profiler.visitor, progress);
    alike_close(profiler.alike);
    count_pending(&profiler);
    map_free(&profiler.parked);

    if (!error)
        add_rows(&profiler, selection->raw);
    if (!error && !growth && !progress_is_cancelled(progress))
        error = inlined_rows_add(trace, selection, profile);
    vector_each (tally, &profiler.tallies)
        histogram_free(&tally->durations);
    estimator_free(&profiler.estimator);
    vector_free(&profiler.open);
    vector_free(&profiler.tallies);
    vector_free(&profiler.kernel_tallies);
    vector_free(&profiler.spreads);
    return error;
}

struct error *profile_build_with_variance(struct trace *trace, const struct selection *selection,
                                          uint64_t lump_ns, struct progress *progress,
                                          struct profile *profile)
{
    return build(trace, selection, lump_ns, NULL, progress, profile);
}

struct error *profile_build_growing(struct trace *trace, const struct growth *growth,
                                    struct progress *progress, struct profile *profile)
{
    return build(trace, &SELECT_ALL, 0, growth, progress, profile);
}

struct error *profile_build(struct trace *trace, const struct selection *selection,
                            struct progress *progress, struct profile *profile)
{
    return build(trace, selection, 0, NULL, progress, profile);
}

void profile_free(struct profile *profile)
{
    vector_free(&profile->functions);
    vector_free(&profile->kernel);
}
