#include "trace/block_stream.h"

#include <pthread.h>

/* One in use, and enough decoded ahead to ride out a thread's wait for a processor. */
enum {
    SLOT_COUNT = 4
};

struct slot {
    struct decoded_block block;
    bool whole;
};

/* Block N of the index is decoded into slot N modulo SLOT_COUNT. */
struct block_stream {
    struct trace *trace;
    uint64_t last_tick;
    size_t next; /* the position that the caller gets next */

    ZSTD_DCtx *unpacker;
    buffer payload;
    struct slot slots[SLOT_COUNT];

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

static void decode(struct block_stream *stream, size_t position)
{
    const struct trace *trace = stream->trace;
    struct slot *slot = &stream->slots[position % SLOT_COUNT];
    buffer *payload = &stream->payload;
    slot->whole =
        is_wanted(stream, position) &&
        record_read(&trace->file, trace->index.blocks.items[position].offset, RECORD_BLOCK,
                    payload) &&
        block_decode(stream->unpacker, cursor_over(payload->items, payload->count), &slot->block);
}

static void *decode_ahead(void *argument)
{
    struct block_stream *stream = argument;
    pthread_mutex_lock(&stream->lock);
    while (!stream->closing && stream->decoded < stream->trace->index.blocks.count) {
        size_t position = stream->decoded;
        if (position == stream->released + SLOT_COUNT) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }
        pthread_mutex_unlock(&stream->lock);
        decode(stream, position);
        pthread_mutex_lock(&stream->lock);
        stream->decoded++;
        pthread_cond_signal(&stream->changed);
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

struct block_stream *block_stream_open(struct trace *trace, uint64_t last_tick)
{
    struct block_stream *stream = allocate(1, sizeof *stream);
    stream->trace = trace;
    stream->last_tick = last_tick;
    stream->unpacker = ZSTD_createDCtx();
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->changed, NULL);
    stream->has_thread = trace->index.blocks.count > SLOT_COUNT && !trace->followed &&
                         pthread_create(&stream->thread, NULL, decode_ahead, stream) == 0;
    return stream;
}

/* Gives up the slots of all earlier positions. */
static const struct slot *await_slot(struct block_stream *stream, size_t position)
{
    if (stream->has_thread) {
        pthread_mutex_lock(&stream->lock);
        stream->released = position;
        pthread_cond_signal(&stream->changed);
        while (stream->decoded <= position)
            pthread_cond_wait(&stream->changed, &stream->lock);
        pthread_mutex_unlock(&stream->lock);
    } else {
        decode(stream, position);
    }
    return &stream->slots[position % SLOT_COUNT];
}

static bool follows_gap(const struct trace_index *index, size_t position)
{
    const struct indexed_block *block = &index->blocks.items[position];
    return block->summary.number != (position ? block[-1].summary.number + 1 : index->first_number);
}

bool block_stream_next(struct block_stream *stream, struct streamed_block *block)
{
    struct trace *trace = stream->trace;
    bool lost = false;
    while (stream->next < trace->index.blocks.count) {
        size_t position = stream->next++;
        const struct slot *slot = await_slot(stream, position);
        lost |= follows_gap(&trace->index, position);
        lost |= is_wanted(stream, position) && !slot->whole;
        trace->damaged |= lost;
        if (slot->whole) {
            *block = (struct streamed_block){&slot->block.events, position, lost};
            return true;
        }
    }
    return false;
}

void block_stream_close(struct block_stream *stream)
{
    if (stream->has_thread) {
        pthread_mutex_lock(&stream->lock);
        stream->closing = true;
        pthread_cond_signal(&stream->changed);
        pthread_mutex_unlock(&stream->lock);
        pthread_join(stream->thread, NULL);
    }
    pthread_cond_destroy(&stream->changed);
    pthread_mutex_destroy(&stream->lock);
    for (size_t i = 0; i < SLOT_COUNT; i++)
        decoded_block_free(&stream->slots[i].block);
    ZSTD_freeDCtx(stream->unpacker);
    vector_free(&stream->payload);
    free(stream);
}
