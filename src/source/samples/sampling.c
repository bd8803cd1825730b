#include "source/samples/sampling.h"

#include "isa/clock.h"
#include "source/modules/naming.h"
#include "source/samples/naming.h"
#include "source/samples/poller.h"
#include "source/samples/unwinding.h"
#include "trace/encoder.h"

/* Shares are good to a point or two after this many. Until then samples are dense. */
#define DENSE_SAMPLES 10000
/* What samples may take of a thread's time, while they are dense and after that; and of a budget.
 */
#define DENSE_COST 0.08
#define SPARSE_COST 0.02
#define PART_OF_BUDGET 0.3
/* However cheap they are, more would only fill the file. */
#define LEAST_DENSE_NS 100000
#define LEAST_SPARSE_NS 500000

/* What it takes to count a call and to keep the word. In a small loop that is the least. A program
 * that calls many functions finds their stubs the colder the more it has done in between, and loses
 * about the same share of its time whether its calls take 5 ns or 20. */
#define LEAST_COUNT_NS 1.5
#define MOST_COUNT_NS 8.0
#define FUNCTIONS_PER_NS 16.0
#define MOST_COUNTING_SHARE 0.35
/* Counts come more often than this, if there are any. */
#define LONGEST_UNCOUNTED_NS 400000000

typedef VECTOR(struct placed_code) placed_list;

struct sampling {
    struct source source;
    struct kernel_feed *kernel; /* one of these two is NULL, or both */
    struct poller *poller;
    struct sampled_code code;
    struct sample_totals *totals;
    double budget;
    sample_stack frames;
    struct poll_news news;
    bool is_thinned_out;
    _Atomic uint64_t cost_ns; /* of a sample, to its thread */

    pthread_mutex_t lock; /* guards `placed` */
    struct map placed;    /* pid -> placed_list *: what its space has yet to take in */
};

static struct sampling *sampling_of(struct source *source)
{
    return CONTAINER_OF(source, struct sampling, source);
}

static struct poll_pace pace_of(const struct sampling *sampling, bool is_dense)
{
    /* A run in which every call is timed is several times as long, and slow enough. */
    is_dense &= sampling->code.modules->filter->timing == TIMING_AUTO;
    double cost = is_dense ? DENSE_COST : SPARSE_COST;
    return (struct poll_pace){is_dense ? LEAST_DENSE_NS : LEAST_SPARSE_NS,
                              sampling->budget > 0 ? MIN(cost, sampling->budget * PART_OF_BUDGET)
                                                   : cost};
}

static uint64_t period_ns(const struct sampling *sampling, bool is_dense)
{
    struct poll_pace pace = pace_of(sampling, is_dense);
    return MAX((uint64_t)((double)sampling->cost_ns / pace.cost), pace.least_ns);
}

static void follow(struct source *source, int tid)
{
    struct sampling *sampling = sampling_of(source);
    sampling->cost_ns = perf_stack_cost_ns(sampling->kernel->perf);
    struct stack_periods periods = {period_ns(sampling, true), period_ns(sampling, false)};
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

static void write_sample(struct sampling *sampling, struct sink sink, const struct sample *sample)
{
    if (sample->flags == SAMPLE_IN_PROBE)
        sampling->totals->probe_ns += sample->ns;
    sampling->totals->samples += !(sample->flags & SAMPLE_WAITING);
    encoder_add_sample(sink.encoder, sample);
}

/* `cost_ns` of the sample's time is ours. That goes into samples of its own, of the same weight. */
static void write_less_cost(struct sampling *sampling, const struct sample_subject *subject,
                            struct sample sample, uint64_t cost_ns)
{
    uint64_t *owed_ns = &subject->own->owed_ns;
    sample.ns -= cost_ns;
    *owed_ns += cost_ns;
    write_sample(sampling, subject->sink, &sample);
    sample.flags = SAMPLE_IN_PROBE;
    sample.depth = 0;
    for (; sample.ns && *owed_ns >= sample.ns; *owed_ns -= sample.ns)
        write_sample(sampling, subject->sink, &sample);
}

/* The timer runs on during its own interrupt. */
void sampling_take_copy(struct sampling *sampling, const struct sample_subject *subject,
                        const struct waiting_record *record, uint64_t tick)
{
    if (!sampling)
        return;
    struct sample sample = {subject->number, SAMPLER_TIMER, .tick = tick, .ns = record->number};
    sampling_catch_up(sampling, subject->space, subject->pid, subject->timebase, tick);
    sample.flags = unwind_copy(subject->space, &sampling->code, subject->sink, subject->tid,
                               record->copy, sample.ns, &sampling->frames);
    sample.frames = sampling->frames.items;
    sample.depth = sampling->frames.count;
    uint64_t cost_ns = MIN(sampling->cost_ns, sample.ns / 2);
    sampling->totals->timer_ns += sample.ns;
    sampling->totals->interrupted_ns += cost_ns;
    write_less_cost(sampling, subject, sample, cost_ns);
}

bool sampling_polls(const struct sampling *sampling)
{
    return sampling && sampling->poller;
}

void sampling_begin_polls(struct sampling *sampling, const struct sample_subject *subject,
                          const _Atomic uint64_t *where, bool is_new, uint64_t tick)
{
    subject->own->counted_tick = tick;
    subject->own->polled = poller_watch(sampling->poller, subject->tid, where, is_new);
}

static bool is_loading(const struct sample_subject *subject, uint64_t where)
{
    return !where && subject->own->is_of_new_program && subject->space->loader;
}

/* The word is the program's to overwrite, so it may name nothing. */
static bool frame_of_word(struct sampling *sampling, const struct sample_subject *subject,
                          uint64_t where, struct sample_frame *frame)
{
    uint32_t number;
    *frame = (struct sample_frame){0};
    if (where_is_function(where, &number))
        return sampled_function_numbered(&sampling->code, subject->sink, number, &frame->function);
    if (is_loading(subject, where)) {
        struct sampled_file *loader = subject->space->loader;
        const struct code_site *site = sampled_site(&sampling->code, subject->sink, loader, 0);
        frame->function = loader->functions.items[site->function].id;
        return true;
    }
    return where > WHERE_IN_PROBE &&
           unwind_return_address(subject->space, &sampling->code, subject->sink, subject->tid,
                                 where, frame);
}

/* A look can't tell a stub from its function, so counting is known only by its calls. */
static void reckon_counting(const struct sample_subject *subject)
{
    struct sampled_thread *own = subject->own;
    uint64_t counted_calls = subject->counted_calls;
    if (counted_calls == own->calls_before && own->worked_ns < LONGEST_UNCOUNTED_NS)
        return;
    double each_ns = (double)subject->counted_functions / FUNCTIONS_PER_NS;
    /* A timed call goes through the same stubs, before and after its events. */
    uint64_t timed_calls = subject->timed_calls - MIN(own->timed_before, subject->timed_calls);
    double cost_ns = (double)(counted_calls - own->calls_before + timed_calls) *
                     MIN(MAX(each_ns, LEAST_COUNT_NS), MOST_COUNT_NS);
    own->counting_share = MIN(cost_ns / (double)MAX(own->worked_ns, 1), MOST_COUNTING_SHARE);
    own->calls_before = counted_calls;
    own->timed_before = subject->timed_calls;
    own->worked_ns = 0;
}

static void write_news(struct sampling *sampling, const struct sample_subject *subject)
{
    const struct poll_news *news = &sampling->news;
    struct sampled_thread *own = subject->own;
    uint64_t until = MAX(timebase_tick(subject->timebase, news->cycles), own->counted_tick);
    sampling_catch_up(sampling, subject->space, subject->pid, subject->timebase, until);
    reckon_counting(subject);
    uint64_t busy_ns = 0;
    double looking_share = (double)news->interrupted_ns / (double)MAX(news->time.cpu_ns, 1);
    vector_each (look, &news->looks) {
        /* Events leave pauses out too. */
        if (where_is_pause(look->where)) {
            busy_ns += look->is_waiting ? 0 : look->span_ns;
            continue;
        }
        /* What the loader waits for is the planner. */
        if (look->is_waiting && is_loading(subject, look->where))
            continue;
        struct sample_frame frame;
        struct sample sample = {subject->number,
                                SAMPLER_POLL,
                                (look->is_waiting ? SAMPLE_WAITING : 0) |
                                    (look->where == WHERE_IN_PROBE ? SAMPLE_IN_PROBE : 0),
                                timebase_tick(subject->timebase, look->cycles),
                                look->span_ns,
                                &frame,
                                frame_of_word(sampling, subject, look->where, &frame)};
        double share = sample.flags ? 0 : 1 - (1 - own->counting_share) * (1 - looking_share);
        own->worked_ns += sample.flags ? 0 : sample.ns;
        if (sample.ns)
            write_less_cost(sampling, subject, sample, (uint64_t)(share * (double)sample.ns));
    }
    sampling->totals->busy_ns += busy_ns;
    sampling->totals->cpu_ns += news->paused_ns;
    if (!news->time.cpu_ns)
        return;
    struct count count = {COUNT_CPU_NS, subject->number, .from = own->counted_tick, .until = until,
                          .amount = news->time.cpu_ns - MIN(busy_ns, news->time.cpu_ns)};
    encoder_add_count(subject->sink.encoder, count);
    count.type = COUNT_QUEUED_NS;
    count.amount = news->time.queued_ns;
    encoder_add_count(subject->sink.encoder, count);
    own->counted_tick = until;
    sampling->totals->cpu_ns += news->time.cpu_ns;
    sampling->totals->queued_ns += news->time.queued_ns;
}

void sampling_take_polls(struct sampling *sampling, const struct sample_subject *subject)
{
    if (poller_take(sampling->poller, subject->own->polled, &sampling->news))
        write_news(sampling, subject);
}

void sampling_end_polls(struct sampling *sampling, const struct sample_subject *subject,
                        uint64_t tick)
{
    const struct timebase *timebase = subject->timebase;
    poller_forget(sampling->poller, take(subject->own->polled),
                  timebase->origin + tick * timebase->cycles_per_tick, &sampling->news);
    write_news(sampling, subject);
}

static uint64_t yield(struct source *source, struct sink sink __attribute__((unused)))
{
    struct sampling *sampling = sampling_of(source);
    bool thins_out = !sampling->is_thinned_out && sampling->totals->samples >= DENSE_SAMPLES;
    sampling->is_thinned_out |= thins_out;
    if (sampling->kernel && thins_out)
        perf_thin_out(sampling->kernel->perf);
    if (sampling->kernel)
        sampling->totals->lost = sampling->kernel->lost_stacks;
    if (sampling->poller && thins_out)
        poller_set_pace(sampling->poller, pace_of(sampling, false));
    if (sampling->poller)
        poller_check_idle(sampling->poller);
    return 0;
}

static void stop(struct source *source, struct trace_end *end __attribute__((unused)))
{
    struct sampling *sampling = sampling_of(source);
    if (sampling->kernel)
        sampling->totals->cpu_ns = perf_sampled_ns(sampling->kernel->perf);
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
    vector_free(&sampling->news.looks);
    if (sampling->poller)
        poller_close(sampling->poller);
    pthread_mutex_destroy(&sampling->lock);
    free(sampling);
}

struct sampling *sampling_open(struct kernel_feed *kernel, struct modules *modules, double budget,
                               struct sample_totals *totals, source_list *sources)
{
    struct sampling *sampling = allocate(1, sizeof *sampling);
    *sampling = (struct sampling){.source = {.follow = kernel ? follow : NULL,
                                             .place = place,
                                             .yield = yield,
                                             .stop = stop,
                                             .close = close_sampling},
                                  .kernel = kernel,
                                  .code.modules = modules,
                                  .totals = totals,
                                  .budget = budget,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    totals->are_polled = !kernel;
    if (!kernel && !(sampling->poller = poller_open(pace_of(sampling, true))))
        notes_add(modules->notes, "there are no samples: cannot start a thread");
    vector_push(sources, &sampling->source);
    return sampling;
}
