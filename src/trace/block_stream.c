#include "trace/block_stream.h"

#include <pthread.h>

/* One in use, and enough decoded ahead to ride out a thread's wait for a processor. */
enum {
    RING_SIZE = 4
};

struct ring_entry {
    struct decoded_block block;
    bool whole;
};

/* Block N of the index is decoded ahead into entry N modulo RING_SIZE. */
struct block_stream {
    const struct trace *trace;
    uint64_t last_tick;

    ZSTD_DCtx *unpacker;
    buffer payload;
    struct ring_entry ring[RING_SIZE];

    bool has_thread;
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    size_t decoded, released;
    bool closing;
};

static bool is_wanted(const struct block_stream *stream, size_t position)
{
    return stream->trace->index.blocks.items[position].summary.first_tick <= stream->last_tick;
}

static void decode(struct block_stream *stream, size_t position, struct ring_entry *entry)
{
    const struct trace *trace = stream->trace;
    buffer *payload = &stream->payload;
    entry->whole =
        is_wanted(stream, position) &&
        record_read(&trace->file, trace->index.blocks.items[position].offset, RECORD_BLOCK,
                    payload) &&
        block_decode(stream->unpacker, cursor_over(payload->items, payload->count), &entry->block);
}

static void *decode_ahead(void *argument)
{
    struct block_stream *stream = argument;
    pthread_mutex_lock(&stream->lock);
    while (!stream->closing && stream->decoded < stream->trace->index.blocks.count) {
        size_t position = stream->decoded;
        if (position == stream->released + RING_SIZE) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }
        pthread_mutex_unlock(&stream->lock);
        decode(stream, position, &stream->ring[position % RING_SIZE]);
        pthread_mutex_lock(&stream->lock);
        stream->decoded++;
        pthread_cond_signal(&stream->changed);
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

struct block_stream *block_stream_open(const struct trace *trace, size_t first, uint64_t last_tick,
                                       bool decodes_ahead)
{
    struct block_stream *stream = allocate(1, sizeof *stream);
    stream->trace = trace;
    stream->last_tick = last_tick;
    stream->decoded = stream->released = first;
    stream->unpacker = ZSTD_createDCtx();
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->changed, NULL);
    stream->has_thread = decodes_ahead && trace->index.blocks.count > first + RING_SIZE &&
                         pthread_create(&stream->thread, NULL, decode_ahead, stream) == 0;
    return stream;
}

const struct event_block *block_stream_get(struct block_stream *stream, size_t position)
{
    struct ring_entry *entry = &stream->ring[stream->has_thread ? position % RING_SIZE : 0];
    if (stream->has_thread) {
        pthread_mutex_lock(&stream->lock);
        stream->released = position;
        pthread_cond_signal(&stream->changed);
        while (stream->decoded <= position)
            pthread_cond_wait(&stream->changed, &stream->lock);
        pthread_mutex_unlock(&stream->lock);
    } else {
        decode(stream, position, entry);
    }
    return entry->whole ? &entry->block.events : NULL;
}

void block_stream_close(struct block_stream *stream)
{
    if (!stream)
        return;
    if (stream->has_thread) {
        pthread_mutex_lock(&stream->lock);
        stream->closing = true;
        pthread_cond_signal(&stream->changed);
        pthread_mutex_unlock(&stream->lock);
        pthread_join(stream->thread, NULL);
    }
    pthread_cond_destroy(&stream->changed);
    pthread_mutex_destroy(&stream->lock);
    for (size_t i = 0; i < RING_SIZE; i++)
        decoded_block_free(&stream->ring[i].block);
    ZSTD_freeDCtx(stream->unpacker);
    vector_free(&stream->payload);
    free(stream);
}
