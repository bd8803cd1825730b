/* The one reader of events, samples and counts, for a whole trace or one that grows.
 *
 * Each thread's events and samples come in the order of time, though they are in different records.
 * Threads are interleaved as in the file. Functions and threads are not checked against the trace,
 * but for the frames of samples. Memory does not grow with the trace. */
#pragma once

#include "trace/counts.h"
#include "trace/payload.h"
#include "trace/reader.h"
#include "trace/sample_queue.h"

enum event_type {
    EVENT_IS_BLOCK,   /* `block` begins */
    EVENT_IS_RUN,     /* `run` begins. What follows, down to payloads, is of its thread and stack */
    EVENT_IS_RUN_END, /* of `run` */
    EVENT_IS_ENTRY,
    EVENT_IS_END,   /* of the innermost frame; `how` is at most EVENT_CUT */
    EVENT_IS_PAUSE, /* the thread has waited for the tracer `since` then */
    EVENT_IS_LOSS,
    EVENT_IS_PAYLOAD,
    EVENT_IS_SAMPLE, /* of any thread, also within a run */
    EVENT_IS_COUNT,
};

/* What it points to is valid until the next. Bytes of payloads are until the next block. */
struct event {
    enum event_type type;
    uint64_t tick;
    union {
        struct {
            const struct event_block *events;
            size_t position;   /* in the index */
            bool follows_loss; /* blocks before it are missing, so any stack may have changed */
        } block;
        const struct event_run *run;
        struct {
            uint32_t function;
            bool is_call;
        } entry;
        enum event_symbol how;
        uint64_t since, lost;
        struct payload payload;
        struct sample sample;
        struct count count;
    };
};

/* The next events of the run at hand, with no sample due among them. A reader that must be fast may
 * take plain ones from here itself, and then says so with event_cursor_skip. */
struct packed_events {
    const uint16_t *symbols;
    const uint8_t *deltas;
    size_t at, end;
    uint64_t tick; /* of the event before `at` */
};

struct trace_part {
    uint64_t first_offset, end_offset; /* of its records in the file */
    uint64_t from, until; /* records that tell nothing of these ticks may be left out */
};

#define WHOLE_TRACE ((struct trace_part){.end_offset = UINT64_MAX, .until = UINT64_MAX})

/* Starts zeroed, and can be started again and again. */
struct event_cursor {
    struct packed_events packed;
    bool is_damaged; /* is some of what was read */
    /* The owner's to set. */
    bool decodes_ahead; /* on a thread of its own, unless the trace grows */
    bool awaits_more;   /* the trace grows, so samples wait for the events before them */
    bool is_patient;    /* and events wait for samples, to come exactly as from the whole file */

    const struct trace *trace;
    struct trace_part part; /* its first offset moves on, */
    uint64_t samples_end;   /* and samples are loaded up to this one */
    uint64_t next_number;   /* of the block that should follow, or UINT64_MAX for any */
    const struct event_block *lead_in;
    struct block_stream *stream;
    ZSTD_DCtx *unpacker;
    buffer record;

    const struct event_block *block;
    const struct event_run *run; /* NULL between runs */
    size_t next_run, run_end;
    struct cursor long_deltas, operands;

    struct sample_queue queue;
    uint64_t newest_sample;
    sample_stack frames;
    struct sample spliced; /* waits its turn if it has a depth */
    count_list counts;
    size_t next_count;
};

void event_cursor_start(struct event_cursor *cursor, const struct trace *trace,
                        struct trace_part part);
void event_cursor_free(struct event_cursor *cursor);

/* For a trace that comes through a pipe, and so has no index. The cursor must have run dry, and a
 * block must stay until it does again. */
void event_cursor_feed_block(struct event_cursor *cursor, const struct event_block *block);
void event_cursor_feed(struct event_cursor *cursor, enum record_type type, struct cursor payload);

/* Lets the samples before `tick` come, without waiting for the events of their threads. */
void event_cursor_settle(struct event_cursor *cursor, uint64_t tick);

static inline void event_cursor_skip(struct event_cursor *cursor, size_t at, uint64_t tick)
{
    cursor->packed.at = at;
    cursor->packed.tick = tick;
}

/* For event_next. */
bool event_next_rare(struct event_cursor *cursor, struct event *event);

/* False if there is none, for now or for good. */
static inline bool event_next(struct event_cursor *cursor, struct event *event)
{
    struct packed_events *packed = &cursor->packed;
    if (unlikely(packed->at >= packed->end))
        return event_next_rare(cursor, event);
    unsigned symbol = packed->symbols[packed->at], delta = packed->deltas[packed->at];
    if (unlikely(symbol - 1 < EVENT_ENTER - 1 || delta == DELTA_LONG))
        return event_next_rare(cursor, event);
    packed->at++;
    event->tick = packed->tick += delta;
    if (symbol == EVENT_RETURN) {
        event->type = EVENT_IS_END;
        event->how = EVENT_RETURN;
    } else {
        event->type = EVENT_IS_ENTRY;
        event->entry.function = symbol - EVENT_ENTER;
        event->entry.is_call = true;
    }
    return true;
}
