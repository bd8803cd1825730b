#include "trace/sample_queue.h"

struct loaded_record {
    struct decoded_samples decoded;
    size_t waiting; /* of its samples */
};

struct waiting_sample {
    struct loaded_record *record;
    const struct stored_sample *stored;
};

struct thread_samples {
    uint32_t thread;
    size_t first;
    VECTOR(struct waiting_sample) samples;
};

static void release(struct loaded_record *record)
{
    if (--record->waiting)
        return;
    decoded_samples_free(&record->decoded);
    free(record);
}

static void add(struct sample_queue *queue, struct waiting_sample sample)
{
    uint32_t thread = sample.stored->thread;
    struct thread_samples *own =
        keyed_item(&queue->threads, thread, (struct thread_samples){.thread = thread});
    if (own->first > own->samples.count / 2) {
        vector_drop_first(&own->samples, own->first);
        own->first = 0;
    }
    vector_push(&own->samples, sample);
    sample.record->waiting++;
}

bool sample_queue_load(struct sample_queue *queue, ZSTD_DCtx *unpacker, struct cursor payload)
{
    struct loaded_record *record = allocate(1, sizeof *record);
    record->waiting = 1;
    bool is_sound = samples_decode(unpacker, payload, &record->decoded);
    for (size_t i = 0; is_sound && i < record->decoded.samples.count; i++)
        add(queue, (struct waiting_sample){record, &record->decoded.samples.items[i]});
    release(record);
    return is_sound;
}

static uint64_t next_tick(const struct thread_samples *own)
{
    return own && own->first < own->samples.count
               ? MIN(own->samples.items[own->first].stored->tick, UINT64_MAX - 1)
               : UINT64_MAX;
}

uint64_t sample_queue_next_tick(const struct sample_queue *queue, uint32_t thread)
{
    return next_tick(keyed_find(&queue->threads, thread));
}

static bool take_before(struct thread_samples *own, uint64_t tick, struct sample *sample,
                        sample_stack *stack)
{
    if (!own || next_tick(own) >= tick)
        return false;
    struct waiting_sample next = own->samples.items[own->first++];
    *sample = samples_expand(&next.record->decoded, next.stored, stack);
    release(next.record);
    return true;
}

bool sample_queue_take(struct sample_queue *queue, uint32_t thread, uint64_t tick,
                       struct sample *sample, sample_stack *stack)
{
    return take_before(keyed_find(&queue->threads, thread), tick, sample, stack);
}

void sample_queue_settle(struct sample_queue *queue, uint64_t tick)
{
    queue->settled = tick;
    queue->unswept = queue->threads.count;
}

/* So that threads that have ended take no memory. */
static void forget(struct sample_queue *queue, struct thread_samples *own)
{
    *map_insert(&queue->threads.places, vector_last(&queue->threads)->thread) =
        own + 1 - queue->threads.items;
    map_remove(&queue->threads.places, own->thread);
    vector_free(&own->samples);
    *own = vector_pop(&queue->threads);
}

bool sample_queue_take_settled(struct sample_queue *queue, struct sample *sample,
                               sample_stack *stack)
{
    for (; queue->unswept; queue->unswept--) {
        struct thread_samples *own = &queue->threads.items[queue->unswept - 1];
        if (take_before(own, queue->settled, sample, stack))
            return true;
        if (own->first == own->samples.count)
            forget(queue, own);
    }
    return false;
}

void sample_queue_free(struct sample_queue *queue)
{
    vector_each (own, &queue->threads) {
        while (own->first < own->samples.count)
            release(own->samples.items[own->first++].record);
        vector_free(&own->samples);
    }
    keyed_free(&queue->threads);
    *queue = (struct sample_queue){0};
}
