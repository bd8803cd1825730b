/* Noise multiplies times, so they are compared as logarithms. With enough runs, this is Yuen's
 * test: Student's, on means that leave out the extremes. With fewer, their spread may be small by
 * luck, and what each run tells of its own noise is the least that is assumed. */
#include "analysis/growth.h"

#include "analysis/contents.h"
#include "analysis/cost.h"

/* Of CPU time between runs, on a machine with nothing else to do. */
#define QUIET_DEVIATION 0.015
/* Others that take turns on the processor leave its caches cold, or share its core. */
#define BUSY_DEVIATION 0.1
/* Where their turns can't be taken out of the time. */
#define BLIND_BUSY_DEVIATION 0.5
/* Disks and peers are less steady than the processor. */
#define WAITING_DEVIATION 0.1
/* Interrupts and page faults, which matter in a short run. */
#define DISTURBANCE_NS 250000
/* Of the probes' cost, where no samples measure it; and of a change in it. */
#define PROBE_COST_DEVIATION 0.1
/* However alike the runs are. */
#define LEAST_DEVIATION 0.002
#define DEVIATIONS 2
/* As a logarithm: a factor of 20,000, which keeps the figure finite. */
#define MOST_NOISE 10
/* So that counts which grew by exactly the limit are not above it. */
#define ROUNDING 1e-13

enum {
    /* Three runs a side. */
    FEWEST_DEGREES_OF_FREEDOM = 4,
    /* One run in this many is left out at each end. */
    TRIMMED_ONE_IN = 5,
};

struct times {
    double calls, cpu, blocked, preempted;
    bool is_sampled; /* events don't give all of it */
};

static struct times times_of(uint64_t calls, uint64_t ns, struct off_cpu off_cpu)
{
    return (struct times){as_real(calls), as_real(ns - MIN(off_cpu_sum(off_cpu), ns)),
                          as_real(off_cpu.blocked), as_real(off_cpu.preempted), false};
}

static struct times watched_times(const struct trace *trace, const struct profile *profile,
                                  const bool *watched)
{
    struct times sum = {0};
    vector_each (row, &profile->functions) {
        if (!watched[row->function])
            continue;
        struct times times = times_of(row->calls, row->total_ns, row->off_cpu_ns);
        sum.calls += times.calls;
        sum.cpu += times.cpu;
        sum.blocked += times.blocked;
        sum.is_sampled |=
            row->untimed_calls || function_has_flag(trace, row->function, FUNCTION_UNCOUNTED);
    }
    return sum;
}

/* Samples split the time between work and probes, and that of work among the functions. */
static double sampling_deviation(const struct profile *profile, struct times part,
                                 struct times whole, double probes)
{
    if (!profile->samples)
        return PROBE_COST_DEVIATION * probes;
    double share = fmin(part.cpu / fmax(whole.cpu, 1), 1);
    double variance = probes + (part.is_sampled ? 1 - share : 0);
    return sqrt(variance / fmax(share * as_real(profile->samples), 1));
}

struct run_figures run_figures_of(const struct trace *trace, const struct profile *profile,
                                  const bool *watched, enum measure measure)
{
    struct times whole = times_of(profile->calls, profile->self_ns, profile->off_cpu_ns);
    struct times part = watched ? watched_times(trace, profile, watched) : whole;
    bool is_blind = watched ? !trace_has_switches(trace) : !profile->knows_cpu;
    double waiting = measure == MEASURE_WITH_WAITING ? part.blocked : 0;
    struct run_figures run = {.calls = part.calls,
                              .ns = part.cpu + waiting,
                              .has_waiting = is_blind || measure == MEASURE_WITH_WAITING};
    double ns = fmax(run.ns, 1);

    double busyness = profile->knows_cpu ? fmin(whole.preempted / fmax(whole.cpu, 1), 1)
                                         : profile_has_interrupted_calls(profile);
    /* A thread that waits for another also waits while that is preempted. */
    double blind_share = is_blind ? 1 : waiting / ns;
    run.crowding = busyness * fmax(BUSY_DEVIATION, BLIND_BUSY_DEVIATION * blind_share);
    vector_each (row, &profile->functions)
        run.probes += as_real(row->probe_ns) / fmax(whole.cpu, 1);
    double sampling = sampling_deviation(profile, part, whole, run.probes) * part.cpu / ns;
    run.coarseness = part.is_sampled ? sampling : 0;
    run.deviation =
        hypot(hypot(QUIET_DEVIATION, run.crowding),
              hypot(sampling, log1p((DISTURBANCE_NS + WAITING_DEVIATION * waiting) / ns)));
    return run;
}

struct side_summary {
    double mean, squares, kept;      /* of the logarithms */
    double variance, least_variance; /* of the mean, by what the runs tell of themselves */
    double crowding, probes;
};

static struct side_summary summarise(const run_list *runs, enum measure measure)
{
    size_t count = runs->count, trimmed = count / TRIMMED_ONE_IN;
    struct side_summary side = {.kept = as_real(count - 2 * trimmed)};
    auto_free double *logs = allocate(count, sizeof *logs);
    for (size_t i = 0; i < count; i++) {
        const struct run_figures *run = &runs->items[i];
        logs[i] = log(fmax(run_value(run, measure), 1));
        side.variance += pow(run->deviation, 2) / as_real(count) / side.kept;
        side.least_variance +=
            pow(fmax(run->coarseness, LEAST_DEVIATION), 2) / as_real(count) / side.kept;
        side.crowding += run->crowding / as_real(count);
        side.probes += run->probes / as_real(count);
    }
    qsort(logs, count, sizeof *logs, compare_reals);
    /* For the spread, the extremes count as the nearest that are kept. */
    double centre = 0;
    for (size_t i = 0; i < count; i++) {
        size_t nearest = MIN(MAX(i, trimmed), count - 1 - trimmed);
        side.mean += i == nearest ? logs[i] / side.kept : 0;
        logs[i] = logs[nearest];
        centre += logs[i] / as_real(count);
    }
    for (size_t i = 0; i < count; i++)
        side.squares += (logs[i] - centre) * (logs[i] - centre);
    return side;
}

/* The 97.5th percentile of Student's distribution, to within 1% from four degrees on. */
static double student_deviations(double degrees)
{
    return 1.96 + 2.4 / degrees + 3.3 / (degrees * degrees);
}

static double noise_between(struct side_summary before, struct side_summary after,
                            enum measure measure)
{
    double degrees = before.kept + after.kept - 2;
    double spread = degrees ? sqrt((before.squares + after.squares) / degrees) : 0;
    double for_means = sqrt(1 / before.kept + 1 / after.kept);
    bool has_enough = degrees >= FEWEST_DEGREES_OF_FREEDOM;
    double by_spread = (has_enough ? student_deviations(degrees) : DEVIATIONS) * spread * for_means;
    if (measure == MEASURE_CALLS)
        return by_spread;
    double assumed = has_enough ? sqrt(before.least_variance + after.least_variance)
                                : sqrt(before.variance + after.variance);
    /* No number of runs averages out what was so for all of one side. */
    double bias = hypot(after.crowding - before.crowding,
                        PROBE_COST_DEVIATION * (after.probes - before.probes));
    return hypot(fmax(by_spread, DEVIATIONS * assumed), DEVIATIONS * bias);
}

struct time_growth growth_between(const run_list runs[SIDES], enum measure measure)
{
    struct side_summary before = summarise(&runs[BEFORE], measure);
    struct side_summary after = summarise(&runs[AFTER], measure);
    return (struct time_growth){{exp(before.mean), exp(after.mean)},
                                expm1(after.mean - before.mean),
                                expm1(fmin(noise_between(before, after, measure), MOST_NOISE))};
}

enum verdict growth_verdict(const struct time_growth *growth, double limit)
{
    double excess = log1p(growth->share) - log1p(limit);
    if (growth->noise > limit && fabs(excess) <= log1p(growth->noise))
        return VERDICT_INCONCLUSIVE;
    return excess > ROUNDING ? VERDICT_FAILED : VERDICT_PASSED;
}
