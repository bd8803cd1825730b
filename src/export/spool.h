/* An output whose parts are written in any order, and come out one after another.
 *
 * Part 0 goes straight to the sink. The others wait in memory, and in a temporary file once they
 * are large. A failure of that file is the sink's failure. */
#pragma once

#include "export/sink.h"

/* Start with `{.sink = …}`. */
struct spool {
    struct sink *sink;
    VECTOR(struct spooled_part) parts;
    size_t current;
    buffer *out;       /* that of the current part, or NULL */
    size_t held_bytes; /* in all parts, but for what the current one has grown by */
    size_t counted;    /* of the current part's bytes, those in `held_bytes` */
    int fd;            /* valid once `file_bytes` is above 0 */
    uint64_t file_bytes;
};

buffer *spool_switch(struct spool *spool, size_t part);

/* Where to append to a part, until the next call. */
static inline buffer *spool_part(struct spool *spool, size_t part)
{
    bool is_at_hand = spool->out && part == spool->current && spool->out->count < SINK_WRITE_BYTES;
    return likely(is_at_hand) ? spool->out : spool_switch(spool, part);
}

/* Appends the later parts to the sink, and frees the spool. */
void spool_close(struct spool *spool);
