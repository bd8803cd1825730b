/* Reads a trace as our own recorder writes it, and keeps only its descriptions and a tally. */
#pragma once

#include "top/tally.h"
#include "trace/block.h"

/* Starts zeroed. */
struct stream {
    buffer unread; /* the caller appends the trace's bytes */
    bool is_past_header;
    struct event_cursor cursor;
    struct decoded_block block;
    struct trace trace; /* only what is `described` */
    struct tally tally;
    uint64_t now, interval_start; /* ticks */
    uint64_t last_span_ns;
    bool has_news; /* since the interval began */
    /* Those of the last clocks, oldest first. The recorder reads all threads between two clocks,
     * however long it waits for a processor, and holds the kernel's records for two more. */
    uint64_t clocks[4];
};

/* Takes the whole records out of `unread`. */
void stream_catch_up(struct stream *stream);

/* The length of the recording so far. */
uint64_t stream_elapsed_ns(const struct stream *stream);

/* Fills in what is known of the process. If it `ends_interval`, also the figures of that. */
void stream_describe(struct stream *stream, bool ends_interval, struct snapshot *head,
                     struct draft *draft);

void stream_free(struct stream *stream);
