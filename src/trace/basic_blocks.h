/* Basic blocks in a trace: each function's graph, the blocks that ran in order, and counts alone.
 * docs/format.md gives the bytes. (block.h is about something else: a block of events.)
 *
 * Probes store only the outcome of each branch, which means something with the graph at hand.
 * Stepping stores the ranges of code that ran. One reader turns either into blocks. */
#pragma once

#include "base/keyed.h"
#include "trace/model.h"
#include "trace/payload.h"

struct descriptions;

enum {
    ATTACHMENT_BLOCK_GRAPH = ATTACHMENT_BLOCKS, /* `number` is an enum block_method */
    ATTACHMENT_BLOCK_COUNTS,                    /* of blocks that are in no payload */
    ATTACHMENT_LINES,                           /* see listing.h */
    ATTACHMENT_LABELS,
    ATTACHMENT_INLINED, /* see inlined.h */
};

enum block_method {
    BLOCKS_BY_PROBES,
    BLOCKS_BY_SINGLE_STEPS,
    BLOCKS_BY_BRANCH_STEPS,
    BLOCKS_BY_GUEST_COUNTERS, /* in WebAssembly: no successors, and no code */
};

/* As a successor: control leaves the function. */
#define NO_BLOCK UINT32_MAX

/* How a reader finds the block that follows. */
enum block_choice {
    CHOICE_NONE,   /* it is the first successor, if there is one */
    CHOICE_LISTED, /* an outcome is its place among the successors, also if there is only one */
    CHOICE_ANY,    /* an outcome is its index in the graph; one past the last is NO_BLOCK */
};

struct basic_block {
    uint64_t address; /* as in the module's file */
    uint32_t size;
    uint32_t choice;
    uint32_t first_successor, successor_count; /* in the graph's `successors` */
};

/* Zeroed memory is an empty graph. No cycle may consist of CHOICE_NONE alone. */
struct block_graph {
    uint32_t function;
    uint32_t method;
    uint64_t origin;                   /* the function's address; filled in on loading */
    VECTOR(struct basic_block) blocks; /* by rising address */
    VECTOR(uint32_t) successors;
    /* Filled in on loading, for speed: by block and a one-bit outcome, the block that follows if
     * that is all there is to it. Else NO_BLOCK. */
    uint32_t (*shortcuts)[2];
};

void block_graph_free(struct block_graph *graph);

/* The last block that starts at or before `address`, if it holds that. Else NO_BLOCK. */
uint32_t block_graph_find(const struct block_graph *graph, uint64_t address);

/* The bytes of an ATTACHMENT_BLOCK_GRAPH. It replaces any earlier graph of the function. */
void block_graph_write(buffer *bytes, const struct block_graph *graph);

/* An ATTACHMENT_BLOCK_COUNTS is any number of these. They add up. */
struct block_count {
    uint32_t from; /* NO_BLOCK: `count` runs of block `to`. Else it is a count of that edge. */
    uint32_t to;
    uint64_t count;
};

void block_count_write(buffer *bytes, struct block_count count);
/* False at the end, and for a block that `graph` lacks, which also fails the cursor. */
bool block_count_next(struct cursor *bytes, const struct block_graph *graph,
                      struct block_count *count);

/* A PAYLOAD_BLOCKS is about the function in its `number`. Its bytes are a header, then data in one
 * of these forms. No outcome is split between words or payloads. */
enum blocks_form {
    /* A byte an outcome; two among more than 256 choices, and four among more than 65,536. */
    BLOCKS_BYTES,
    /* 64-bit words. Below its highest set bit, a word holds outcomes from the top down, each in the
     * fewest bits that its choices need, and at least one. */
    BLOCKS_BITS,
    BLOCKS_RANGES, /* see blocks_add_range */
};

/* `start` is a block that runs before the first outcome, as at a call's start or a landing pad.
 * With NO_BLOCK, the outcomes go on from the frame's last payload. */
void blocks_add_header(buffer *bytes, enum blocks_form form, uint32_t start);

/* The `size` bytes of code from `offset` past the function's address ran in a row. A block has run
 * if its first byte has. */
void blocks_add_range(buffer *bytes, int64_t offset, uint64_t size);

/* The graphs of a trace. Zeroed memory has none. */
struct block_graphs {
    KEYED(struct block_graph) all; /* by function */
};

/* Each has a described function. False if some were unsound, and are left out. */
bool block_graphs_load(struct block_graphs *graphs, const struct descriptions *described);
void block_graphs_free(struct block_graphs *graphs);
/* NULL if the function has none. */
const struct block_graph *block_graph_of(const struct block_graphs *graphs, uint64_t function);

/* Where a call has got to. Keep one for each open frame: zero it when the frame is entered, and
 * when events are lost. */
struct block_position {
    const struct block_graph *graph;
    uint32_t block; /* the last that outcomes led to */
};

struct block_reader {
    const struct block_graph *graph; /* of the blocks that it gives */
    /* Some blocks cannot be known: the payload is unsound, or its graph or the payload before it is
     * missing, as in a call that began before the selection. Set by the time of the last block. */
    bool has_gap;
    uint32_t form;

    struct block_position *position;
    struct cursor data;
    uint32_t pending; /* a block that is known to run next */
    uint32_t bits_left;
    uint64_t word;
    uint64_t at, end; /* what is left of a range */
};

/* `position` is that of the payload's frame, and is kept up to date while blocks are read. */
struct block_reader block_reader_over(const struct block_graphs *graphs,
                                      const struct payload *payload,
                                      struct block_position *position);

/* Gives up to `most` blocks in the order in which they ran, as indices in the reader's graph.
 * Returns how many, which is 0 at the end. Read to the end, or the position is left behind. */
size_t block_reader_next(struct block_reader *reader, uint32_t *blocks, size_t most);
