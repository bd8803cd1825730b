/* The output of an export: gathered, written in large pieces, and checked once at the end. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

struct sink {
    int fd;
    buffer pending; /* append here */
    uint64_t written;
    struct error *failure;
};

/* Few system calls, and still within the L2 cache. */
enum {
    SINK_WRITE_BYTES = 256 << 10
};

void sink_flush(struct sink *sink);

/* Writes what is pending, if that is enough. False once a write has failed. */
static inline bool sink_drain(struct sink *sink)
{
    if (unlikely(sink->pending.count >= SINK_WRITE_BYTES))
        sink_flush(sink);
    return !sink->failure;
}

/* Writes the rest and frees the buffer. Returns `earlier` if there is such an error, or else the
 * first failure. */
must_check struct error *sink_close(struct sink *sink, struct error *earlier, uint64_t *written);

#define append_literal(out, text) vector_append(out, "" text, sizeof(text) - 1)
