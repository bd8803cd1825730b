#include "analysis/overview/overview.h"

#include "analysis/kept.h"

/* Between two looks at the page's requests, which wait for the lock. */
#define BLOCKS_A_BATCH 128
/* Loading the digest of a block takes about a twentieth as long as walking it. */
#define LOADS_IN_A_WALK 20
#define KEPT_SUBJECT "timeline"

struct batch {
    const struct trace *trace;
    size_t first;
    buffer digests[BLOCKS_A_BATCH];
};

void overview_init(struct overview *overview, const struct trace *trace)
{
    *overview = (struct overview){.trace = trace};
    pthread_mutex_init(&overview->lock, NULL);
    stitch_init(&overview->stitch, trace);
}

static struct tile merge_tiles(struct overview *overview, const struct tile *tiles, size_t count)
{
    auto_vector item_list items = {0};
    unsigned level = LEVEL_EVERYTHING;
    for (size_t i = 0; i < count; i++) {
        struct cursor in = tiles[i].items;
        items_read(&in, 0, UINT64_MAX, &items);
        level = MAX(level, tiles[i].level);
    }
    buffer bytes = {0};
    tile_write(&bytes, &items, level);
    vector_push(&overview->storage, reallocate(bytes.items, bytes.count, 1));
    struct cursor in = cursor_over(*vector_last(&overview->storage), bytes.count);
    return tile_read(&in);
}

void overview_add(struct overview *overview, struct cursor digest)
{
    const size_t fan = 1 << TIER_BITS;
    struct block_digest read;
    bool is_sound = digest_read(digest, &read);
    pthread_mutex_lock(&overview->lock);
    stitch_add(&overview->stitch, is_sound ? &read : NULL);
    vector_push(&overview->digests, read);
    vector_push(&overview->tiers[0], read.tile);
    for (size_t tier = 0; tier + 1 < TIER_COUNT && overview->tiers[tier].count % fan == 0; tier++)
        vector_push(&overview->tiers[tier + 1],
                    merge_tiles(overview, vector_last(&overview->tiers[tier]) + 1 - fan, fan));
    overview->blocks_done++;
    pthread_mutex_unlock(&overview->lock);
}

/* Takes digests, each after its size, and keeps their memory. */
static void add_all(struct overview *overview, buffer *digests, struct progress *progress)
{
    size_t count = overview->trace->index.blocks.count;
    vector_push(&overview->storage, digests->items);
    struct cursor in = cursor_over(digests->items, digests->count);
    while (cursor_left(&in) && overview->blocks_done < count && !progress_is_cancelled(progress)) {
        overview_add(overview, cursor_sized(&in));
        progress_update(progress, "summing up the trace", overview->blocks_done, count);
    }
}

static void digest_one(void *context, size_t index, struct scan *scan)
{
    struct batch *batch = context;
    digest_write(&batch->digests[index], scan, batch->trace, batch->first + index);
}

static buffer digest_batch(const struct trace *trace, size_t first)
{
    struct batch batch = {.trace = trace, .first = first};
    size_t count = MIN(trace->index.blocks.count - first, BLOCKS_A_BATCH);
    scan_in_parallel(count, digest_one, &batch);
    buffer joined = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_sized(&joined, batch.digests[i].items, batch.digests[i].count);
        vector_free(&batch.digests[i]);
    }
    return joined;
}

void overview_build(struct overview *overview, struct progress *progress)
{
    const struct trace *trace = overview->trace;
    buffer all = {0};
    bool was_kept = kept_load(trace, KEPT_SUBJECT, &all);
    if (was_kept)
        add_all(overview, &all, progress);
    while (overview->blocks_done < trace->index.blocks.count && !progress_is_cancelled(progress)) {
        buffer digests = digest_batch(trace, overview->blocks_done);
        if (!was_kept)
            buffer_bytes(&all, digests.items, digests.count);
        add_all(overview, &digests, progress);
    }
    if (!progress_is_cancelled(progress)) {
        pthread_mutex_lock(&overview->lock);
        stitch_close_all(&overview->stitch);
        overview->is_whole = true;
        pthread_mutex_unlock(&overview->lock);
    }
    if (!was_kept && overview->is_whole && !overview->stitch.has_gaps)
        kept_store(trace, KEPT_SUBJECT, &all);
    if (!was_kept)
        vector_free(&all);
    progress_finish(progress);
}

void overview_free(struct overview *overview)
{
    stitch_free(&overview->stitch);
    vector_free(&overview->digests);
    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        vector_free(&overview->tiers[tier]);
    vector_free_all(&overview->storage);
    pthread_mutex_destroy(&overview->lock);
}

void excerpt_open(struct excerpt *excerpt, const struct overview *overview,
                  const struct selection *selection)
{
    const struct trace *whole = overview->trace;
    const struct bookmark *bookmark =
        stitch_bookmark_before(&overview->stitch, trace_tick_at(whole, selection->from_ns));
    *excerpt = (struct excerpt){.trace = *whole};
    struct trace_index *index = &excerpt->trace.index;
    size_t first = bookmark ? bookmark->position : 0;
    /* A walk would skip the later ones, but its progress would count them. */
    size_t end = whole->index.blocks.count;
    uint64_t until = trace_tick_at(whole, selection->to_ns);
    while (end > first && whole->index.blocks.items[end - 1].summary.first_tick > until)
        end--;
    index->blocks =
        (indexed_list){first ? index->blocks.items + first : index->blocks.items, end - first, 0};
    index->first_number = first ? whole->index.blocks.items[first - 1].summary.number + 1 : 0;
    if (!bookmark)
        return;
    excerpt->lead_in = (struct event_block){.runs = bookmark->runs.items,
                                            .run_count = bookmark->runs.count,
                                            .symbols = bookmark->symbols.items,
                                            .deltas = bookmark->deltas.items,
                                            .event_count = bookmark->symbols.count,
                                            .operands = bookmark->operands.items,
                                            .operands_size = bookmark->operands.count};
    excerpt->trace.lead_in = &excerpt->lead_in;
}

struct error *profile_by_shortcut(struct trace *trace, const struct selection *selection,
                                  struct progress *progress, struct profile *profile)
{
    buffer digests = {0};
    if (trace_tick_at(trace, selection->from_ns) <= trace->ticks / LOADS_IN_A_WALK ||
        !kept_load(trace, KEPT_SUBJECT, &digests)) {
        vector_free(&digests);
        return kept_profile(trace, selection, progress, profile);
    }
    struct overview overview;
    struct excerpt excerpt;
    overview_init(&overview, trace);
    add_all(&overview, &digests, NULL);
    excerpt_open(&excerpt, &overview, selection);
    struct error *error = profile_build(&excerpt.trace, selection, progress, profile);
    trace->damaged |= excerpt.trace.damaged;
    overview_free(&overview);
    return error;
}
