#include "analysis/innermost.h"

#include <math.h>

#include "analysis/contents.h"

/* For a part of a trace that has no sample. */
#define USUAL_PERIOD_NS 250e3
/* A run of less CPU time may well have none, though it was sampled. */
#define MOST_UNSAMPLED_NS 8e6
/* Time that samples miss is real if it exceeds so many deviations, and this share of what they saw:
 * a timer runs a little slow. */
#define DEVIATIONS 3
#define TIMER_ERROR 0.02
/* Where events know every call, fewer samples in it or in the whole run take no time from it. */
#define FEWEST_TO_SPLIT 4
#define FEWEST_IN_RUN 32
/* A stretch too short for a sample may still have made a system call. */
#define STRETCH_WEIGHT_NS 1e3
/* Code that only copies files spends this much longer in the kernel than outside. */
#define MOST_HIDDEN_RATIO 50
/* Without switches, a thread's waits for a processor hide in its calls, in pieces of this size. */
#define TIME_SLICE_NS 3e6
/* The timer sees no kernel, but a tick that falls due as a system call returns shows the
 * instruction after it. Such a sample stands for about so many times more of the kernel's time than
 * another, which has only faults and interrupts behind it. */
#define SYSCALL_WEIGHT 200
#define BISECTIONS 30

void sampled_time_add(struct sampled_time *sum, struct sampled_time more)
{
    sum->work += more.work;
    sum->probes += more.probes;
    sum->waiting += more.waiting;
    sum->count += more.count;
    sum->after_syscall += more.after_syscall;
}

struct sampled_time sampled_time_of(const struct sample *sample)
{
    double ns = (double)sample->ns;
    if (sample->flags & SAMPLE_WAITING)
        return (struct sampled_time){.waiting = ns};
    if (sample->flags & SAMPLE_IN_PROBE)
        return (struct sampled_time){.probes = ns};
    return (struct sampled_time){
        .work = ns, .count = 1, .after_syscall = sample->flags & SAMPLE_AFTER_SYSCALL ? ns : 0};
}

void evidence_add_sample(struct evidence *evidence, const struct sample *sample)
{
    evidence->has_sampler = true;
    if (sample->flags & SAMPLE_WAITING)
        return;
    evidence->samples++;
    evidence->sampled_ns += (double)sample->ns;
}

void evidence_add_count(struct evidence *evidence, const struct count *count)
{
    evidence->cpu_ns += count->type == COUNT_CPU_NS ? (double)count->amount : 0;
    evidence->queued_ns += count->type == COUNT_QUEUED_NS ? (double)count->amount : 0;
}

void evidence_finish(struct evidence *evidence, const struct trace *trace)
{
    evidence->has_switches = trace_has_switches(trace);
    evidence->is_wholly_timed = trace_is_wholly_timed(trace);
    /* With switches, the trace's samples may all be the kernel's. */
    evidence->has_sampler |=
        !evidence->has_switches &&
        (trace->samples || (evidence->cpu_ns > 0 && evidence->cpu_ns < MOST_UNSAMPLED_NS));
}

bool evidence_suffices(const struct evidence *evidence, struct sampled_time samples)
{
    return !evidence->is_wholly_timed ||
           (samples.count >= FEWEST_TO_SPLIT && evidence->samples >= FEWEST_IN_RUN);
}

double evidence_period_ns(const struct evidence *evidence)
{
    return evidence->sampled_ns > 0 ? evidence->sampled_ns / evidence->samples : USUAL_PERIOD_NS;
}

static double seen_ns(const struct innermost_time *time)
{
    return time->sampled.work + time->sampled.probes;
}

/* By the clock, but neither in samples nor known to be off the processor. */
static double unseen_ns(const struct innermost_time *time)
{
    return time->measured.wall - time->measured.blocked - time->measured.preempted - seen_ns(time);
}

/* Samples come at even steps, so a long stretch gets its due to within one. */
static double unseen_variance(const struct innermost_time *time, double period)
{
    return period * fmin(fmax(time->measured.wall, 0), period * time->measured.stretches / 4);
}

/* 0 unless that is more than chance. */
static double gap_ns(const struct innermost_time *time, double period)
{
    double chance =
        DEVIATIONS * sqrt(unseen_variance(time, period)) + period + TIMER_ERROR * seen_ns(time);
    return unseen_ns(time) > (time->sampled.waiting > 0 ? 0 : chance) ? unseen_ns(time) : 0;
}

static double runnable_ns(const struct innermost_time *time, double gap, double ratio)
{
    return fmin(gap, ratio * (seen_ns(time) + STRETCH_WEIGHT_NS * time->measured.stretches));
}

/* The system knows how long threads were in a kernel that we may not sample, or waited for a
 * processor, but not where. Each gap gets that in proportion to its work, as far as it has room. */
static double find_runnable_ratio(const struct innermost_time *times, const double *gaps,
                                  size_t count, double ns)
{
    for (size_t i = 1; i < count; i++)
        ns -= gaps[i] > 0 ? 0 : unseen_ns(&times[i]);
    double low = 0, high = MOST_HIDDEN_RATIO;
    for (int round = 0; round < BISECTIONS && ns > 0; round++) {
        double middle = (low + high) / 2, sum = 0;
        for (size_t i = 1; i < count; i++)
            sum += runnable_ns(&times[i], gaps[i], middle);
        *(sum > ns ? &high : &low) = middle;
    }
    return low;
}

/* Weighs the two measures of its CPU time by their variances. `hidden` is what samples can't see.
 */
static void weigh(struct innermost_time *time, double hidden, double period, double queued_share)
{
    const struct measured_time *measured = &time->measured;
    double running = fmax(measured->wall - time->best.blocked - time->best.preempted, 0);
    double in_probes =
        seen_ns(time) > 0 ? fmax(running - hidden, 0) * time->sampled.probes / seen_ns(time) : 0;
    double by_events = running - fmax(measured->probes, in_probes);
    double by_samples = time->sampled.work + hidden;
    double events_variance = pow(PROBE_DEVIATION * measured->probes, 2) +
                             fmin(period, in_probes) * in_probes +
                             (running > period ? running * queued_share * TIME_SLICE_NS : 0);
    double samples_variance = period * fmax(fmax(by_events, by_samples), period);
    bool has_choice = seen_ns(time) > 0 || (queued_share > 0 && running > period);
    time->trust = has_choice ? samples_variance / (samples_variance + events_variance) : 1;
    time->best.cpu = fmax(time->trust * by_events + (1 - time->trust) * by_samples, 0);
    time->probes = seen_ns(time) > 0 ? fmax(running - time->best.cpu, 0) : measured->probes;
    time->hidden_part = hidden > 0 ? hidden / by_samples : 0;
    time->variance += time->trust * events_variance;
    /* The untraced run has no probes to be preempted in. */
    if (time->sampled.probes > 0 && running > 0)
        time->best.preempted *= fmin(time->best.cpu / running, 1);
}

/* Polled samples share out a CPU time that the system has counted, so their sum is far truer than
 * any one of them. What exceeds it is taken from the estimates, by their variances. */
static void hold_to_sum(struct innermost_time *times, size_t count, double unsampled)
{
    double excess = -unsampled, variance = 0;
    for (size_t i = 1; i < count; i++) {
        excess += times[i].best.cpu - times[i].sampled.work;
        variance += times[i].best.cpu > 0 ? times[i].variance : 0;
    }
    for (size_t i = 1; i < count && excess > 0 && variance > 0; i++) {
        double part = fmin(excess * times[i].variance / variance, times[i].best.cpu);
        times[i].best.cpu -= part;
        times[i].probes += part;
    }
}

void innermost_estimate(struct innermost_time *times, size_t count, const struct evidence *evidence)
{
    double period = evidence_period_ns(evidence);
    auto_free double *gaps = allocate(count, sizeof *gaps);
    for (size_t i = 1; i < count && evidence->has_sampler; i++)
        gaps[i] = gap_ns(&times[i], period);
    double unsampled = fmax(evidence->cpu_ns - (1 + TIMER_ERROR) * evidence->sampled_ns, 0);
    double runnable = unsampled + evidence->queued_ns;
    double queued_share =
        evidence->is_wholly_timed
            ? 0
            : evidence->queued_ns / fmax(evidence->cpu_ns + evidence->queued_ns, 1);
    double ratio = runnable > 0 ? find_runnable_ratio(times, gaps, count, runnable) : 0;

    for (size_t i = 0; i < count; i++) {
        struct innermost_time *time = &times[i];
        time->is_split = evidence_suffices(evidence, time->sampled);
        time->best = (struct time_split){0, time->measured.blocked, time->measured.preempted};
        double hidden = gaps[i];
        if (!evidence->has_switches && gaps[i] > 0) {
            double part = runnable_ns(time, gaps[i], ratio);
            hidden = runnable > 0 ? part * unsampled / runnable : 0;
            time->best.preempted = part - hidden;
            time->best.blocked = gaps[i] - part;
            time->variance = unseen_variance(time, period);
        }
        weigh(time, hidden, period, queued_share);
    }
    if (evidence->cpu_ns > 0 && !evidence->is_wholly_timed && evidence->samples >= FEWEST_IN_RUN)
        hold_to_sum(times, count, unsampled);
    times[0].best = (struct time_split){times[0].sampled.work, times[0].sampled.waiting, 0};
    times[0].probes = times[0].sampled.probes;
    times[0].variance = period * times[0].sampled.work;
}

/* `weight` is what a sample after a system call counts for, beyond 1. */
static struct share weighted_share(struct sampled_time part, struct sampled_time all, double weight)
{
    double sum = all.work + weight * all.after_syscall;
    double squares = all.work + weight * (weight + 2) * all.after_syscall;
    double share = fmin((part.work + weight * part.after_syscall) / sum, 1);
    /* So many samples of equal weight would tell as much. */
    double count = all.count * sum * sum / (all.work * squares);
    return (struct share){share, sqrt(share * (1 - share) / fmax(count, 1))};
}

struct share innermost_cpu_share(const struct innermost_time *time, struct sampled_time samples)
{
    if (time->sampled.work <= 0)
        return (struct share){0};
    struct share seen = weighted_share(samples, time->sampled, 0);
    struct share hidden = weighted_share(samples, time->sampled, SYSCALL_WEIGHT);
    return (struct share){seen.part + time->hidden_part * (hidden.part - seen.part),
                          seen.deviation + time->hidden_part * (hidden.deviation - seen.deviation)};
}

/* A thread is preempted wherever it works. */
struct time_split innermost_share(const struct innermost_time *time, struct sampled_time samples)
{
    if (!time->is_split)
        return (struct time_split){0};
    double of_work = innermost_cpu_share(time, samples).part;
    double of_waiting = time->sampled.waiting > 0 ? samples.waiting / time->sampled.waiting : 0;
    return (struct time_split){time->best.cpu * of_work, time->best.blocked * of_waiting,
                               time->best.preempted * of_work};
}
