/* Gathers the events of threads into blocks, in the order in which they are given. One encoder
 * serves any number of threads, so memory doesn't grow with them. */
#pragma once

#include "trace/counts.h"
#include "trace/payload.h"
#include "trace/samples.h"
#include "trace/writer.h"

/* A block is written once its operands reach this size, so the largest payload still fits in it. */
#define ENCODER_MOST_PAYLOAD_BYTES (4U << 20)

/* Where events are to go. */
struct lane {
    uint32_t thread, stack, depth;
};

typedef VECTOR(struct packed_block) packed_list;

struct encoder {
    struct trace_writer *writer;
    packed_list *keeps_in; /* where blocks go in place of the file, or NULL */
    struct block_packer packer;
    uint16_t *symbols;
    uint8_t *deltas;
    size_t count;
    VECTOR(struct event_run) runs;
    size_t run_first; /* the index of the last run's first event */
    uint64_t now;     /* the time of its last event */
    buffer long_deltas, operands;
    uint64_t calls, lost_events, first_tick, last_tick; /* of this block */
    uint64_t all_calls, all_lost_events;
    struct sample_packer samples;
    count_list counts;
};

void encoder_init(struct encoder *encoder, struct trace_writer *writer);
void encoder_free(struct encoder *encoder);

/* Makes the last run one of `lane` that has reached `now`, and leaves room for at least one event.
 */
void encoder_enter_lane(struct encoder *encoder, struct lane lane, uint64_t now);

/* Adds an event to the last run. */
void encoder_add(struct encoder *encoder, unsigned symbol, uint64_t tick);

/* The same for a payload, of at most ENCODER_MOST_PAYLOAD_BYTES. */
void encoder_add_payload(struct encoder *encoder, const struct payload *payload, uint64_t tick);

/* These two need no lane, and may flush. The threads and functions must have been described. A
 * thread's samples come in the order of time, but may be a little ahead of its events or behind. */
void encoder_add_sample(struct encoder *encoder, const struct sample *sample);
void encoder_add_count(struct encoder *encoder, struct count count);

/* The two halves of a flush, of which the first touches only the encoder. It must have a run. */
struct packed_block encoder_pack(struct encoder *encoder);
void encoder_hand_on(struct encoder *encoder, struct packed_block block);

/* Writes all that it has gathered. */
void encoder_flush(struct encoder *encoder);
