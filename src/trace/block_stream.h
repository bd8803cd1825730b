/* Reads the blocks of a trace in order, in constant memory. A second thread decodes ahead, unless
 * the trace is growing: its program and its recorder need the processors. */
#pragma once

#include "trace/reader.h"

struct block_stream;

struct streamed_block {
    const struct event_block *events; /* valid until the next is asked for */
    size_t position;                  /* in the index */
    bool follows_loss;                /* blocks before it are missing or damaged */
};

/* Leaves out the blocks that begin after `last_tick`. Damage is noted in the trace. */
struct block_stream *block_stream_open(struct trace *trace, uint64_t last_tick);

/* False after the last whole block. */
bool block_stream_next(struct block_stream *stream, struct streamed_block *block);

void block_stream_close(struct block_stream *stream);
