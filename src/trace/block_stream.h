/* Decodes the blocks of a trace for an event cursor, in constant memory. */
#pragma once

#include "trace/reader.h"

struct block_stream;

/* With `decodes_ahead` a second thread does the work, and blocks must be asked for in the order of
 * the index, from `first` on. */
struct block_stream *block_stream_open(const struct trace *trace, size_t first, uint64_t last_tick,
                                       bool decodes_ahead);

/* NULL if it is damaged, or begins after `last_tick`. Valid until the next is asked for. */
const struct event_block *block_stream_get(struct block_stream *stream, size_t position);

/* Accepts NULL. */
void block_stream_close(struct block_stream *stream);
