/* Samples that have been read, and wait for the events of their threads to reach them. */
#pragma once

#include "base/keyed.h"
#include "trace/samples.h"

/* Starts zeroed. */
struct sample_queue {
    KEYED(struct thread_samples) threads;
    uint64_t settled; /* samples before this tick need wait no longer, */
    size_t unswept;   /* and so many of the first threads may have some */
};

/* Takes in a record. False if it is unsound. */
bool sample_queue_load(struct sample_queue *queue, ZSTD_DCtx *unpacker, struct cursor payload);

/* UINT64_MAX if the thread has none. */
uint64_t sample_queue_next_tick(const struct sample_queue *queue, uint32_t thread);

/* Takes the thread's next sample, if that is before `tick`. Its frames replace those in `stack`. */
bool sample_queue_take(struct sample_queue *queue, uint32_t thread, uint64_t tick,
                       struct sample *sample, sample_stack *stack);

void sample_queue_settle(struct sample_queue *queue, uint64_t tick);
bool sample_queue_take_settled(struct sample_queue *queue, struct sample *sample,
                               sample_stack *stack);

/* Leaves it as it started. */
void sample_queue_free(struct sample_queue *queue);
