#include "analysis/inlined_rows.h"

#include "analysis/cost.h"
#include "analysis/innermost.h"
#include "base/keyed.h"
#include "base/sort.h"

/* The samples of one function's code that was inlined into another. */
struct instance {
    uint32_t host, function;
    uint64_t latest; /* the number of the last sample that it was in */
    double self_ns, total_ns;
};

struct finder {
    struct visitor visitor;
    KEYED(struct instance) instances;
    struct sampled_time *own; /* by function: in its code, with what is inlined there */
    struct evidence evidence;
    uint64_t samples;
};

static void take_sample(struct visitor *visitor, const struct track *track,
                        const struct frame *frame, size_t depth, const struct sample *sample)
{
    (void)track, (void)frame, (void)depth;
    struct finder *finder = (struct finder *)visitor;
    if (!sample_has_share(sample))
        return;
    evidence_add_sample(&finder->evidence, sample);
    struct sampled_time time = sampled_time_of(sample);
    uint32_t host = NO_FUNCTION;
    finder->samples++;
    for (size_t i = 0; i < sample->depth; i++) {
        uint32_t function = sample->frames[i].function;
        host = sample->frames[i].is_inlined ? host : function;
        if (!sample->frames[i].is_inlined || host == NO_FUNCTION)
            continue;
        struct instance *instance = keyed_item(&finder->instances, (uint64_t)host << 32 | function,
                                               (struct instance){host, .function = function});
        instance->total_ns += instance->latest != finder->samples ? time.work + time.waiting : 0;
        instance->latest = finder->samples;
        instance->self_ns += i + 1 == sample->depth ? time.work : 0;
    }
    if (host != NO_FUNCTION)
        sampled_time_add(&finder->own[host], time);
}

/* Its place among the first `count` rows, or else `count`. */
static size_t place_of(const struct profile *profile, size_t count, uint32_t function)
{
    __typeof__(profile->functions) sorted = {profile->functions.items, count, count};
    size_t place = vector_lower_bound(&sorted, function, function);
    return place < count && sorted.items[place].function == function ? place : count;
}

static void add_rows(const struct finder *finder, size_t function_count, struct profile *profile)
{
    size_t count = profile->functions.count;
    auto_free struct function_profile *rows = allocate(function_count, sizeof *rows);
    vector_each (instance, &finder->instances) {
        size_t place = place_of(profile, count, instance->host);
        struct sampled_time own = finder->own[instance->host];
        if (place == count ||
            !evidence_suffices(
                &finder->evidence,
                (struct sampled_time){.count = instance->total_ns /
                                               evidence_period_ns(&finder->evidence)}))
            continue;
        const struct function_profile *host = &profile->functions.items[place];
        uint64_t self_ns =
            own.work > 0 ? whole_ns(as_real(function_cpu_ns(host)) * instance->self_ns / own.work)
                         : 0;
        rows[instance->function].inlined_ns += self_ns;
        rows[instance->function].total_ns +=
            MAX(MIN(whole_ns(instance->total_ns), host->total_ns), self_ns);
    }
    for (uint32_t function = 0; function < function_count; function++) {
        size_t place = place_of(profile, count, function);
        rows[function].function = function;
        rows[function].is_timed = true;
        if (place < count)
            profile->functions.items[place].inlined_ns = rows[function].inlined_ns;
        else if (rows[function].total_ns)
            vector_push(&profile->functions, rows[function]);
    }
    vector_sort_by(&profile->functions, function);
}

struct error *inlined_rows_add(struct trace *trace, const struct selection *selection,
                               struct profile *profile)
{
    if (!profile->is_estimated)
        return NULL;
    auto_free struct sampled_time *own = allocate(trace->names.count, sizeof *own);
    struct finder finder = {.visitor.sample = take_sample, .own = own};
    struct error *error = walk_samples(trace, selection, &finder.visitor);
    evidence_finish(&finder.evidence, trace);
    add_rows(&finder, trace->names.count, profile);
    keyed_free(&finder.instances);
    return error;
}
