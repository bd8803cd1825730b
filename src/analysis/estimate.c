#include "analysis/estimate.h"

#include <math.h>

#define NO_CALL UINT32_MAX

/* The samples that show `function`, in relation to the timed calls of another, or of the same. */
struct sighting {
    uint32_t place, function; /* the first is in `times` */
    /* While that other is the innermost timed call: */
    struct sampled_time self;
    struct sampled_time timed; /* it has a timed call open, */
    struct sampled_time below; /* or else is beneath that call, */
    /* or else is above a timed call, and that other is the next. */
    struct sampled_time above;
};

struct innermost_time *estimator_time_of(struct estimator *estimator, uint32_t function)
{
    return vector_at(&estimator->times, (uint32_t)(function + 1));
}

static struct sighting *sighting_of(struct estimator *estimator, uint32_t innermost,
                                    uint32_t function)
{
    uint32_t place = innermost + 1;
    return keyed_item(&estimator->sightings, (uint64_t)place << 32 | function,
                      (struct sighting){place, .function = function});
}

/* So that recursion counts once. */
static bool is_first_sight(struct estimator *estimator, uint32_t function, uint64_t sample)
{
    if (function >= estimator->latest.count || estimator->latest.items[function] == sample)
        return false;
    estimator->latest.items[function] = sample;
    return true;
}

void estimator_add_sample(struct estimator *estimator, const struct trace *trace,
                          const struct sample *sample, struct open_calls calls)
{
    struct sampled_time time = sampled_time_of(sample);
    uint32_t innermost = calls.depth ? *calls.innermost : NO_CALL;
    evidence_add_sample(&estimator->evidence, sample);
    sampled_time_add(&estimator_time_of(estimator, innermost)->sampled, time);
    struct sample_path *path = &estimator->path;
    sample_path_join(path, trace, sample, calls);
    uint64_t number = ++estimator->samples;
    vector_resize(&estimator->latest,
                  MAX(estimator->latest.count, trace->described.functions.count));
    vector_each (step, &path->steps)
        if (step->depth && is_first_sight(estimator, step->function, number))
            sampled_time_add(&sighting_of(estimator, innermost, step->function)->timed, time);
    for (size_t i = 0, next = 0; i < path->steps.count; i++) {
        const struct path_step *step = &path->steps.items[i];
        while (next < path->timed_end && (next < i || !path->steps.items[next].depth))
            next++;
        if (!step->is_inlined && is_first_sight(estimator, step->function, number))
            sampled_time_add(
                next < path->timed_end
                    ? &sighting_of(estimator, path->steps.items[next].function, step->function)
                           ->above
                    : &sighting_of(estimator, innermost, step->function)->below,
                time);
        if (step->function >= estimator->latest.count)
            continue;
        if (i + 1 == path->leaf_end)
            sampled_time_add(&sighting_of(estimator, innermost, step->function)->self, time);
    }
}

static double part_of(struct sampled_time part, struct sampled_time whole)
{
    double all = whole.work + whole.probes + whole.waiting;
    return all > 0 ? (part.work + part.probes + part.waiting) / all : 0;
}

/* From what events alone give. */
static struct time_split change_of(const struct innermost_time *time)
{
    const struct measured_time *by_events = &time->measured;
    struct time_split change = time->best;
    split_add(&change,
              (struct time_split){by_events->wall - by_events->probes - by_events->blocked -
                                      by_events->preempted,
                                  by_events->blocked, by_events->preempted},
              -1);
    return change;
}

/* Of a share that was found by counting samples. */
static double variance_of_share(const struct innermost_time *time, struct sampled_time samples)
{
    struct share share = innermost_cpu_share(time, samples);
    return share.part * share.part * time->variance + pow(time->best.cpu * share.deviation, 2);
}

static void take_sighting(const struct sighting *seen, const struct innermost_time *time,
                          struct estimate *estimates)
{
    struct estimate *estimate = &estimates[seen->function];
    estimate->samples += (uint64_t)seen->self.count;
    if (seen->function + 1 == seen->place) {
        if (time->is_split && time->sampled.work > 0)
            estimate->variance += variance_of_share(time, seen->self) - time->variance;
        return;
    }
    struct time_split own = innermost_share(time, seen->self);
    split_add(&estimate->self, own, 1);
    if (seen->place)
        split_add(&estimates[seen->place - 1].self, own, -1);
    split_add(&estimate->total, change_of(time), part_of(seen->timed, time->sampled));
    if (time->is_split)
        estimate->variance += variance_of_share(time, seen->self);
}

struct timed_calls {
    struct time_split total;
    double sampled_ns; /* outside probes */
};

/* Until now, each total has been that of the function's timed calls. */
static void add_untimed_totals(const struct estimator *estimator, struct estimate *estimates)
{
    auto_free struct timed_calls *timed = allocate(estimator->times.count, sizeof *timed);
    for (size_t place = 1; place < estimator->times.count; place++)
        timed[place].total = estimates[place - 1].total;
    vector_each (seen, &estimator->sightings)
        timed[seen->function + 1].sampled_ns += seen->timed.work + seen->timed.waiting;
    vector_each (seen, &estimator->sightings) {
        struct time_split *total = &estimates[seen->function].total;
        const struct timed_calls *beneath = &timed[seen->place];
        split_add(total, innermost_share(&estimator->times.items[seen->place], seen->below), 1);
        if (beneath->sampled_ns > 0 && evidence_suffices(&estimator->evidence, seen->above))
            split_add(total, beneath->total,
                      (seen->above.work + seen->above.waiting) / beneath->sampled_ns);
    }
}

struct estimate *estimator_solve(struct estimator *estimator, size_t count)
{
    size_t places = MAX(count, estimator->latest.count) + 1;
    vector_resize(&estimator->times, MAX(estimator->times.count, places));
    const struct innermost_time *times = estimator->times.items;
    innermost_estimate(estimator->times.items, estimator->times.count, &estimator->evidence);
    struct estimate *estimates = allocate(estimator->times.count, sizeof *estimates);
    for (size_t place = 1; place < estimator->times.count; place++) {
        const struct innermost_time *time = &times[place];
        estimates[place - 1] =
            (struct estimate){time->best, time->total, .variance = time->variance};
        split_add(&estimates[place - 1].total, change_of(time), 1);
    }
    vector_each (seen, &estimator->sightings)
        take_sighting(seen, &times[seen->place], estimates);
    add_untimed_totals(estimator, estimates);
    return estimates;
}

void estimator_free(struct estimator *estimator)
{
    vector_free(&estimator->times);
    keyed_free(&estimator->sightings);
    vector_free(&estimator->latest);
    sample_path_free(&estimator->path);
    *estimator = (struct estimator){0};
}
