/* A block of events as the payload of a record. */
#pragma once

#include "base/fields.h"
#include "trace/column.h"
#include "trace/deltas.h"
#include "trace/model.h"
#include "trace/record.h"

/* Room for 64 bytes with every event of a full block. */
#define BLOCK_MOST_OPERAND_BYTES (16U << 20)

/* Starts the payload of events, samples or counts, and is repeated in the index. */
struct block_summary {
    uint64_t number; /* counts from 0 in each type, so that a missing block shows */
    uint64_t first_tick, last_tick;
    uint64_t calls; /* of samples: how many they are */
    uint64_t lost_events;
    uint32_t functions, threads; /* described so far */
};

extern const struct field block_summary_fields[];
struct block_summary block_summary_read(struct cursor *in);

/* Starts zeroed, and keeps its memory from block to block. */
struct block_packer {
    struct column_packer columns;
    struct packed_deltas deltas;
};

void block_packer_free(struct block_packer *packer);

/* A block that is compressed, and waits in memory. */
struct packed_block {
    buffer columns; /* what follows the summary; empty if a reader would refuse so large a block */
    uint64_t first_tick, last_tick, calls, lost_events;
    enum record_type type;
};

struct packed_block block_pack(struct block_packer *packer, const struct event_block *block);

/* Zeroed memory is ready for use, and one can be used for block after block. */
struct decoded_block {
    struct event_block events; /* points into the rest */
    VECTOR(struct event_run) runs;
    struct packed_deltas packed_deltas;
    buffer run_table, symbols, deltas, long_deltas, operands;
};

/* False if the payload is unsound. Otherwise the runs add up to the symbols and the deltas; what
 * the events say is not checked. */
bool block_decode(ZSTD_DCtx *unpacker, struct cursor payload, struct decoded_block *block);
void decoded_block_free(struct decoded_block *block);
