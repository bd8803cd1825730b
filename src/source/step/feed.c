#include "source/step/feed.h"

#include "isa/clock.h"
#include "source/step/code.h"
#include "sys/thread.h"
#include "target/shared_memory.h"

/* A few milliseconds of stepping. */
#define MOST_UNFLUSHED 128
#define NAP_NS 1000000
/* No thread's own blob that a signal interrupted is likely to have it. */
#define SERIAL 0x57e9

static bool is_its_channel(const struct step_feed *feed, uint32_t number)
{
    const struct channel *channel = &feed->shared->channels[number];
    return number && (channel->outer_tid ?: channel->tid) == feed->tid && !channel->ended;
}

static struct channel *find_channel(struct step_feed *feed)
{
    for (uint32_t used = 0;
         !is_its_channel(feed, feed->channel) && (used = channel_after(feed->shared, used));)
        feed->channel = used;
    return is_its_channel(feed, feed->channel) ? &feed->shared->channels[feed->channel] : NULL;
}

/* As the agent does, but always a small chunk. The agent would time its probes in a large one, and
 * find them very slow. */
static bool refill(struct shared *shared, struct channel *channel)
{
    uint32_t full = position_chunk(channel->position), chunk = 0;
    while (!shared->closed && !(chunk = free_list_take(&shared->free_small, shared->chunk_links, 1,
                                                       SMALL_CHUNK_COUNT))) {
        bell_ring(&shared->hungry);
        bell_wait(&shared->sleepers, shared->sleepers, NAP_NS);
    }
    if (!chunk)
        return false;
    shared->chunk_links[chunk] = full;
    shared->large_owners -= chunk_is_large(full);
    channel->position = position_at_start(chunk);
    return true;
}

static bool write_event(struct shared *shared, struct channel *channel, struct raw_event event)
{
    if (!position_room(channel->position) && !refill(shared, channel))
        return false;
    uint64_t position = channel->position;
    uint32_t chunk = position_chunk(position), room = position_room(position);
    if (!chunk || chunk > CHUNK_COUNT || room > chunk_size(chunk) || room < sizeof event)
        return false;
    memcpy((char *)shared + chunk_end(chunk) - room, &event, sizeof event);
    channel->position = position >> 32 << 32 | (uint32_t)(position + sizeof event);
    return true;
}

static bool write_mark(struct shared *shared, struct channel *channel, uint32_t site,
                       uint64_t value, uint64_t now)
{
    return write_event(shared, channel, (struct raw_event){value, now, now >> 16, site});
}

static bool write_blob(struct step_feed *feed, struct channel *channel, uint64_t now)
{
    size_t size = feed->blob.count;
    struct raw_event event = {.site = MARK_SITE(MARK_BLOB_DATA, SERIAL)};
    bool is_written = write_mark(feed->shared, channel, MARK_SITE(MARK_BLOB, SERIAL),
                                 blob_label(BLOB_STEPS, size - sizeof feed->key), now);
    vector_resize(&feed->blob, ALIGN_UP(size, BLOB_DATA_BYTES));
    for (size_t at = 0; is_written && at < size; at += BLOB_DATA_BYTES) {
        memcpy(&event, feed->blob.items + at, BLOB_DATA_BYTES);
        is_written = write_event(feed->shared, channel, event);
    }
    return is_written;
}

/* The pause takes the stepping out of the times, and its switches out of the kernel's records. */
static bool send(struct step_feed *feed)
{
    struct channel *channel = find_channel(feed);
    uint64_t now = cycles_now(), paused = now - feed->since;
    feed->since = now;
    if (!channel || !write_mark(feed->shared, channel, SITE(SITE_MARK, MARK_PAUSE), paused, now) ||
        (feed->blob.count && !write_blob(feed, channel, now)))
        return false;
    channel->chunks_taken = 0;
    channel->napped_at = ~channel->position;
    return true;
}

static void finish_range(struct step_feed *feed)
{
    if (feed->start == feed->end)
        return;
    if (!feed->blob.count) {
        buffer_unsigned(&feed->blob, feed->key, sizeof feed->key);
        blocks_add_header(&feed->blob, BLOCKS_RANGES, NO_BLOCK);
    }
    blocks_add_range(&feed->blob, feed->start, feed->end - feed->start);
    feed->start = feed->end;
}

void step_feed_flush(struct step_feed *feed)
{
    finish_range(feed);
    if (!send(feed) && feed->blob.count)
        feed->shared->dropped++;
    feed->blob.count = feed->added = 0;
}

void step_feed_add(struct step_feed *feed, uint64_t key, int64_t offset, uint32_t size)
{
    if (feed->added && (key != feed->key || feed->added == MOST_UNFLUSHED))
        step_feed_flush(feed);
    feed->added++;
    if (offset != feed->end) {
        finish_range(feed);
        feed->start = offset;
    }
    feed->key = key;
    feed->end = offset + size;
}

void step_feed_start_pause(struct step_feed *feed)
{
    feed->since = cycles_now();
}

void step_feed_free(struct step_feed *feed)
{
    vector_free(&feed->blob);
}
