#include "source/kernel/feed.h"

#include <inttypes.h>

#include "isa/clock.h"

#define PAIR_TRIES 5
/* Over less than this, the error of a pair would matter for the rate. */
#define PAIR_EVERY_NS 1000000
#define RATE_WINDOW_NS 1000000000
/* A traced thread is claimed within a round or two. Others are those that we could not patch. */
#define UNCLAIMED_MOST_NS 200000000
/* Rounds are too frequent to look at ten thousand idle tracks in each. */
#define SWEEP_EVERY_NS 20000000
/* A track that is mostly read is moved down once that is worth it. */
#define LEAST_TO_COMPACT 1024

/* The tightest of a few, in case we are preempted. */
static struct clock_pair read_pair(const struct perf *perf)
{
    struct clock_pair best = {0};
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < PAIR_TRIES; i++) {
        uint64_t before = cycles_now(), ns = perf_clock_ns(perf), width = cycles_now() - before;
        if (width < tightest) {
            tightest = width;
            best = (struct clock_pair){before + width / 2, ns};
        }
    }
    return best;
}

static void tune_clock(struct kernel_feed *feed)
{
    if (feed->cycles_per_ns && perf_clock_ns(feed->perf) - feed->latest.ns < PAIR_EVERY_NS)
        return;
    struct clock_pair now = read_pair(feed->perf);
    int64_t jump = cycles_jumped(feed->oldest, feed->latest, now);
    feed->oldest.cycles += jump;
    feed->older.cycles += jump;
    feed->latest = now;
    if (feed->latest.ns - feed->older.ns > RATE_WINDOW_NS) {
        feed->oldest = feed->older;
        feed->older = feed->latest;
    }
    feed->cycles_per_ns = ((unsigned __int128)(feed->latest.cycles - feed->oldest.cycles) << 32) /
                          MAX(feed->latest.ns - feed->oldest.ns, 1);
}

/* This takes about as long as patching the program and making the rings. */
static void *load_names(void *argument)
{
    struct kernel_feed *feed = argument;
    feed->unnamed = kernel_names_load_symbols(&feed->names);
    feed->codeless = kcore_open_running(&feed->names.memory);
    return NULL;
}

static void await_names(struct kernel_feed *feed)
{
    if (feed->is_loading)
        pthread_join(feed->loader, NULL);
    feed->is_loading = false;
}

/* Frees the error. Returns whether there was one. */
static bool note_missing(struct kernel_feed *feed, const char *what, struct error *err)
{
    if (!err)
        return false;
    auto_free char *line = error_line(err);
    notes_add(feed->names.modules->notes, "%s: %s", what, line);
    error_free(err);
    return true;
}

static void follow_source(struct kernel_feed *feed, enum perf_source source, int tid,
                          const char *what)
{
    if (feed->follows[source] && note_missing(feed, what, perf_follow(feed->perf, source, tid)))
        feed->follows[source] = false;
}

static void follow(struct source *source, int tid)
{
    struct kernel_feed *feed = CONTAINER_OF(source, struct kernel_feed, source);
    bool *follows = feed->follows;
    follow_source(feed, PERF_SOURCE_SWITCHES, tid,
                  perf_ring_count(feed->perf, RINGS_OF_KERNEL)
                      ? "some threads have nothing from the kernel"
                  : feed->is_detailed ? "no switches, system calls or kernel samples"
                  : feed->names.modules->filter->locates ? "waits are only sampled"
                                                         : "no off-CPU time");
    if (!follows[PERF_SOURCE_SWITCHES])
        return;
    await_names(feed);
    /* The same privilege is needed for both. */
    follow_source(feed, PERF_SOURCE_SAMPLES, tid, "no system calls or kernel samples");
    if (!follows[PERF_SOURCE_SAMPLES])
        return;
    follow_source(feed, PERF_SOURCE_SYSTEM_CALLS, tid, "no system calls");
    note_missing(feed, "kernel samples have no names", take(feed->unnamed));
    note_missing(feed, "kernel functions have no code", take(feed->codeless));
}

void kernel_note_stepping(struct kernel_feed *feed, int tid, bool is_stepped)
{
    if (!feed)
        return;
    pthread_mutex_lock(&feed->lock);
    vector_push(&feed->posted, (struct kernel_record){.kind = KERNEL_STEPPED,
                                                      .tid = tid,
                                                      .ns = perf_clock_ns(feed->perf),
                                                      .number = is_stepped});
    feed->has_posted = true;
    pthread_mutex_unlock(&feed->lock);
}

void track_drop_oldest(struct kernel_track *track)
{
    free(track->records.items[track->first++].stack);
    size_t left = track->records.count - track->first;
    if (left && (track->first < LEAST_TO_COMPACT || track->first < left))
        return;
    memmove(track->records.items, track->records.items + track->first,
            left * sizeof *track->records.items);
    track->records.count = left;
    track->first = 0;
}

static struct kernel_track *track_new(struct kernel_feed *feed, uint32_t tid)
{
    struct kernel_track *track = allocate(1, sizeof *track);
    track->tid = tid;
    track->is_listed_by_tid = true;
    *map_insert(&feed->by_tid, tid) = (uintptr_t)track;
    return track;
}

static void track_free(struct kernel_feed *feed, struct kernel_track *track)
{
    while (track_peek(track))
        track_drop_oldest(track);
    if (track->is_listed_by_tid)
        map_remove(&feed->by_tid, track->tid);
    vector_free(&track->records);
    free(track);
}

static struct kernel_track *track_of(const struct kernel_feed *feed, uint32_t tid)
{
    const uint64_t *found = map_find(&feed->by_tid, tid);
    return found ? (struct kernel_track *)*found : NULL;
}

static struct stack_copy *copy_of(const struct kernel_record *record)
{
    size_t size = cursor_left(&record->stack);
    struct stack_copy *copy = reallocate(NULL, sizeof *copy + size, 1);
    *copy = (struct stack_copy){record->registers, size};
    if (size)
        memcpy(copy->bytes, record->stack.at, size);
    return copy;
}

void kernel_feed_add(struct kernel_feed *feed, const struct kernel_record *record)
{
    if (record->kind == KERNEL_LOST_STACKS) {
        feed->lost_stacks += record->number;
        return;
    }
    struct kernel_track *track = track_of(feed, record->tid);
    if (!track) {
        track = track_new(feed, record->tid);
        vector_push(&feed->unclaimed, track);
    }
    struct waiting_record waiting = {.ns = record->ns,
                                     .number = MIN(record->number, UINT32_MAX),
                                     .serial = feed->serial++,
                                     .kind = record->kind};
    if (record->kind == KERNEL_SAMPLE && record->number) {
        waiting.stack = allocate(record->number, sizeof *waiting.stack);
        memcpy(waiting.stack, record->stack.at, record->number * sizeof *waiting.stack);
    } else if (record->kind == KERNEL_STACK) {
        waiting.copy = copy_of(record);
        track->last_copy_ns = MAX(track->last_copy_ns, record->ns);
    } else if (record->kind == KERNEL_LOST) {
        feed->overflowed += waiting.number;
    } else if (record->kind == KERNEL_GAP) {
        feed->gaps += waiting.number = 1;
    }
    if (track_peek(track) && record->ns < vector_last(&track->records)->ns) {
        if (!track->is_disordered)
            vector_push(&feed->disordered, track);
        track->disorder_ns =
            track->is_disordered ? MIN(track->disorder_ns, record->ns) : record->ns;
        track->is_disordered = true;
    }
    vector_push(&track->records, waiting);
}

static int by_time(const void *a, const void *b)
{
    const struct waiting_record *first = a, *second = b;
    return first->ns != second->ns ? COMPARE(first->ns, second->ns)
                                   : (int32_t)(first->serial - second->serial);
}

/* A thread that has moved has records in several rings. Those before the disorder are in order, and
 * all the others are later. */
static void put_in_order(struct kernel_track *track)
{
    size_t from = MAX(vector_lower_bound(&track->records, ns, track->disorder_ns), track->first);
    qsort(track->records.items + from, track->records.count - from, sizeof *track->records.items,
          by_time);
    track->is_disordered = false;
}

static void take_posted(struct kernel_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    vector_each (record, &feed->posted)
        kernel_feed_add(feed, record);
    feed->posted.count = 0;
    feed->has_posted = false;
    pthread_mutex_unlock(&feed->lock);
}

static void poll_rings(struct kernel_feed *feed, enum ring_set set)
{
    for (size_t i = 0, count = perf_ring_count(feed->perf, set); i < count; i++) {
        struct perf_ring ring = perf_ring_look(feed->perf, set, i);
        if (ring.tail == ring.head)
            continue;
        for (struct kernel_record record; kernel_next_record(&ring, &feed->scratch, &record);)
            kernel_feed_add(feed, &record);
        perf_ring_give_back(feed->perf, set, i, ring.tail);
    }
}

uint64_t kernel_feed_poll(struct kernel_feed *feed)
{
    if (!feed)
        return 0;
    uint32_t before = feed->serial;
    poll_rings(feed, RINGS_OF_KERNEL);
    poll_rings(feed, RINGS_OF_STACKS);
    if (feed->has_posted)
        take_posted(feed);
    while (feed->disordered.count)
        put_in_order(vector_pop(&feed->disordered));
    if (feed->serial != before)
        tune_clock(feed);
    return feed->serial - before;
}

void kernel_feed_end_round(struct kernel_feed *feed)
{
    if (!feed)
        return;
    size_t kept = 0;
    vector_each (item, &feed->unclaimed) {
        struct kernel_track *track = *item;
        while (track->is_listed_by_tid && track_peek(track) &&
               track_peek(track)->ns + UNCLAIMED_MOST_NS < feed->round_ns)
            track_drop_oldest(track);
        if (track->is_listed_by_tid && track_peek(track))
            feed->unclaimed.items[kept++] = track;
        else
            track_free(feed, track);
    }
    feed->unclaimed.count = kept;
}

static uint64_t begin_round(struct source *source, struct sink sink)
{
    struct kernel_feed *feed = CONTAINER_OF(source, struct kernel_feed, source);
    bool has_switches = perf_ring_count(feed->perf, RINGS_OF_KERNEL);
    if (!has_switches && !perf_ring_count(feed->perf, RINGS_OF_STACKS))
        return 0;
    if (has_switches && !feed->is_announced)
        trace_write_attachment(sink.writer,
                               &(struct trace_attachment){.type = ATTACHMENT_SWITCHES});
    feed->is_announced = has_switches;
    feed->round_ns = perf_clock_ns(feed->perf);
    feed->is_sweeping = feed->round_ns - feed->swept_ns >= SWEEP_EVERY_NS;
    if (feed->is_sweeping)
        feed->swept_ns = feed->round_ns;
    return kernel_feed_poll(feed);
}

struct kernel_track *kernel_feed_claim(struct kernel_feed *feed, const struct timebase *timebase,
                                       uint32_t tid, uint64_t tick)
{
    struct kernel_track *earlier = track_of(feed, tid), *track = track_new(feed, tid);
    feed->claimed_count++;
    if (!earlier)
        return track;
    earlier->is_listed_by_tid = false;
    track->last_copy_ns = earlier->last_copy_ns;
    const struct waiting_record *records = earlier->records.items;
    size_t from = earlier->records.count;
    while (from > earlier->first && kernel_feed_tick(feed, timebase, records[from - 1].ns) >= tick)
        from--;
    /* A standalone's thread may be stepped before its first event. */
    for (size_t i = earlier->first; i < from; i++)
        if (records[i].kind == KERNEL_STEPPED)
            track->is_stepped = records[i].number;
    if (from < earlier->records.count)
        vector_append(&track->records, records + from, earlier->records.count - from);
    earlier->records.count = from;
    return track;
}

void kernel_feed_unclaim(struct kernel_feed *feed, struct kernel_track *track)
{
    vector_push(&feed->unclaimed, track);
    /* The rings tell of a loss only with their next record. */
    if (--feed->claimed_count == 0)
        feed->counted_lost = perf_lost(feed->perf);
}

uint64_t kernel_feed_unplaced_losses(const struct kernel_feed *feed)
{
    uint64_t all = MAX(feed->overflowed, feed->counted_lost) + feed->gaps;
    return all - MIN(feed->totals->lost, all);
}

static void close_feed(struct source *source, struct trace_writer *writer __attribute__((unused)))
{
    struct kernel_feed *feed = CONTAINER_OF(source, struct kernel_feed, source);
    const struct kernel_totals *totals = feed->totals;
    if (totals->lost)
        notes_add(feed->names.modules->notes,
                  "the kernel dropped %" PRIu64 " record(s), which came faster than we could "
                  "read them; give the recorder a processor of its own",
                  totals->lost);
    perf_close(feed->perf);
    await_names(feed);
    kernel_names_free(&feed->names);
    vector_each (track, &feed->unclaimed)
        track_free(feed, *track);
    vector_free(&feed->unclaimed);
    vector_free(&feed->disordered);
    vector_free(&feed->scratch);
    vector_free(&feed->posted);
    pthread_mutex_destroy(&feed->lock);
    map_free(&feed->by_tid);
    error_free(feed->unnamed);
    error_free(feed->codeless);
    free(feed);
}

struct kernel_feed *kernel_feed_open(enum kernel_level level, bool carries_stacks,
                                     struct modules *modules, struct kernel_totals *totals,
                                     source_list *sources)
{
    if (level == KERNEL_LEVEL_NONE && !carries_stacks)
        return NULL;
    struct kernel_feed *feed = allocate(1, sizeof *feed);
    feed->source = (struct source){.follow = follow, .yield = begin_round, .close = close_feed};
    feed->totals = totals;
    vector_push(sources, &feed->source);
    pthread_mutex_init(&feed->lock, NULL);
    feed->is_detailed = level == KERNEL_LEVEL_ALL;
    feed->perf = perf_open(feed->is_detailed, carries_stacks);
    feed->names = (struct kernel_names){.modules = modules, .memory.fd = -1};
    feed->follows[PERF_SOURCE_SWITCHES] = level != KERNEL_LEVEL_NONE;
    feed->follows[PERF_SOURCE_SAMPLES] = feed->follows[PERF_SOURCE_SYSTEM_CALLS] =
        feed->is_detailed;
    feed->oldest = feed->older = feed->latest = read_pair(feed->perf);
    feed->is_loading = feed->is_detailed && !pthread_create(&feed->loader, NULL, load_names, feed);
    if (feed->is_detailed && !feed->is_loading)
        load_names(feed);
    return feed;
}
