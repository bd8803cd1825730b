#include "source/samples/sampling.h"

#include "isa/clock.h"
#include "source/samples/naming.h"
#include "trace/encoder.h"

/* Shares are good to a point or two after this many. Until then samples are dense. */
#define DENSE_SAMPLES 8000
/* What samples may take of a thread's time, while they are dense and after that; and of a budget.
 */
#define DENSE_COST 0.08
#define SPARSE_COST 0.02
#define PART_OF_BUDGET 0.3
/* However cheap they are, more would only fill the file. */
#define LEAST_DENSE_NS 100000
#define LEAST_SPARSE_NS 500000

typedef VECTOR(struct placed_code) placed_list;

struct sampling {
    struct source source;
    struct kernel_feed *kernel;
    struct sampled_code code;
    struct sample_totals *totals;
    double budget;
    found_frame_list frames;
    bool is_thinned_out;
    _Atomic uint64_t cost_ns; /* of a sample, to its thread */

    pthread_mutex_t lock; /* guards `placed` */
    struct map placed;    /* pid -> placed_list *: what its space has yet to take in */
};

static struct sampling *sampling_of(struct source *source)
{
    return CONTAINER_OF(source, struct sampling, source);
}

static uint64_t period_ns(const struct sampling *sampling, double share, uint64_t least_ns)
{
    if (sampling->budget > 0)
        share = MIN(share, sampling->budget * PART_OF_BUDGET);
    return MAX((uint64_t)((double)sampling->cost_ns / share), least_ns);
}

static void follow(struct source *source, int tid)
{
    struct sampling *sampling = sampling_of(source);
    sampling->cost_ns = perf_stack_cost_ns(sampling->kernel->perf);
    if (sampling->cost_ns == 0)
        return;
    struct stack_periods periods = {period_ns(sampling, DENSE_COST, LEAST_DENSE_NS),
                                    period_ns(sampling, SPARSE_COST, LEAST_SPARSE_NS)};
    auto_error struct error *err = perf_follow_stacks(sampling->kernel->perf, tid, periods);
    auto_free char *line = err ? error_line(err) : NULL;
    if (err)
        notes_add(sampling->code.modules->notes, "some threads have no samples: %s", line);
}

static void place(struct source *source, const struct placement *placement)
{
    struct sampling *sampling = sampling_of(source);
    struct placed_code placed = {*placement, .cycles = cycles_now()};
    auto_vector area_list areas = {0};
    stub_areas_read(placement->tid, placement->agent, &areas);
    vector_each (area, &areas)
        if (area->code_start == placement->module->image.code_span.start + placement->bias)
            vector_append(&placed.areas, area, 1);
    uint32_t pid = process_of_thread(placement->tid);
    pthread_mutex_lock(&sampling->lock);
    uint64_t *list = map_insert(&sampling->placed, pid);
    *list = *list ? *list : (uint64_t)allocate(1, sizeof(placed_list));
    vector_push((placed_list *)*list, placed);
    pthread_mutex_unlock(&sampling->lock);
}

static void placed_free(placed_list *list)
{
    vector_each (placed, list)
        vector_free(&placed->areas);
    vector_free(list);
    free(list);
}

/* A later module may be for the next program of that process, or take the place of one that the
 * samples so far were in. */
void sampling_catch_up(struct sampling *sampling, struct sampled_space *space, int pid,
                       const struct timebase *timebase, uint64_t tick)
{
    if (!sampling)
        return;
    pthread_mutex_lock(&sampling->lock);
    const uint64_t *found = map_find(&sampling->placed, (uint32_t)pid);
    placed_list *list = found ? (placed_list *)*found : NULL;
    size_t taken = 0;
    for (;
         list && taken < list->count && timebase_tick(timebase, list->items[taken].cycles) <= tick;
         taken++) {
        space_add(space, &sampling->code, &list->items[taken]);
        vector_free(&list->items[taken].areas);
    }
    if (taken) {
        list->count -= taken;
        memmove(list->items, list->items + taken, list->count * sizeof *list->items);
    }
    if (taken && !list->count) {
        map_remove(&sampling->placed, (uint32_t)pid);
        placed_free(list);
    }
    pthread_mutex_unlock(&sampling->lock);
}

const found_frame_list *sampling_unwind(struct sampling *sampling, struct sampled_space *space,
                                        struct sink sink, int tid,
                                        const struct waiting_record *record)
{
    unwind_copy(space, &sampling->code, sink, tid, record->copy, record->number, &sampling->frames);
    return &sampling->frames;
}

static void write_sample(struct sampling *sampling, struct sink sink, const struct sample *sample)
{
    struct sample_totals *totals = sampling->totals;
    *(sample->flags & SAMPLE_IN_PROBE ? &totals->probe_ns : &totals->program_ns) += sample->ns;
    totals->samples++;
    encoder_add_sample(sink.encoder, sample);
}

/* The timer runs on during its own interrupt. */
void sampling_write(struct sampling *sampling, struct sink sink, struct sample sample,
                    uint64_t *owed_ns)
{
    uint64_t cost_ns = MIN(sampling->cost_ns, sample.ns);
    sample.sampler = SAMPLER_TIMER;
    sample.ns -= cost_ns;
    write_sample(sampling, sink, &sample);
    *owed_ns += cost_ns;
    if (*owed_ns < sample.ns)
        return;
    *owed_ns -= sample.ns;
    sample.flags = SAMPLE_IN_PROBE;
    sample.depth = 0;
    write_sample(sampling, sink, &sample);
}

static uint64_t yield(struct source *source, struct sink sink __attribute__((unused)))
{
    struct sampling *sampling = sampling_of(source);
    if (!sampling->is_thinned_out && sampling->totals->samples >= DENSE_SAMPLES) {
        perf_thin_out(sampling->kernel->perf);
        sampling->is_thinned_out = true;
    }
    sampling->totals->lost = sampling->kernel->lost_stacks;
    return 0;
}

static void close_sampling(struct source *source, struct trace_writer *writer)
{
    struct sampling *sampling = sampling_of(source);
    if (writer)
        sampled_code_finish(&sampling->code, writer);
    sampled_code_free(&sampling->code);
    for (size_t i = 0; i < sampling->placed.capacity; i++)
        if (sampling->placed.entries[i].key_plus_one)
            placed_free((placed_list *)sampling->placed.entries[i].value);
    map_free(&sampling->placed);
    vector_free(&sampling->frames);
    pthread_mutex_destroy(&sampling->lock);
    free(sampling);
}

struct sampling *sampling_open(struct kernel_feed *kernel, struct modules *modules, double budget,
                               struct sample_totals *totals, source_list *sources)
{
    struct sampling *sampling = allocate(1, sizeof *sampling);
    *sampling = (struct sampling){
        .source = {.follow = follow, .place = place, .yield = yield, .close = close_sampling},
        .kernel = kernel,
        .code.modules = modules,
        .totals = totals,
        .budget = budget,
        .lock = PTHREAD_MUTEX_INITIALIZER};
    vector_push(sources, &sampling->source);
    return sampling;
}
