/* The outline of each stack, one stack after another, in bounded memory. */
#pragma once

#include "analysis/outline.h"
#include "trace/basic_blocks.h"

/* A line for a kernel sample has a PAYLOAD_SAMPLE, whose bytes are its path as a string.
 * One for a basic block has a PAYLOAD_BLOCKS without bytes. Its number is the function in the
 * high half and the block's index in the low one, or else this. */
#define BLOCKS_MISSING UINT64_MAX

struct replay_options {
    uint64_t most_depth; /* 0 for any */
    uint64_t least_ns;
    bool no_markers; /* the two above hide only calls, their arguments and kernel samples */
    const struct block_graphs *graphs; /* NULL, or basic blocks get lines */
    /* Unless `call` is 0, only that call of the wanted functions is shown, by its number from 1. */
    const bool *wanted;
    uint64_t call;
    /* For the stacks that wait their turn. With less, the trace is read more often. */
    size_t most_waiting_bytes;
};

/* The innermost frames tell where a program died; a runaway recursion has a million more. */
enum {
    LAST_STACK_MOST_FRAMES = 32
};

/* The frames that were still open when the process or the recording ended. */
struct last_stack {
    uint32_t functions[LAST_STACK_MOST_FRAMES]; /* the innermost first */
    uint64_t depth;                             /* of which those may be only a part */
};

/* Meant as the first member of the reader's own state. A stack with no lines is passed over. */
struct replay_reader {
    /* Returns false to end the replay. */
    bool (*take_lines)(struct replay_reader *self, const line_list *lines);
    /* These two may be NULL. */
    void (*begin_track)(struct replay_reader *self, const struct track *track);
    void (*end_track)(struct replay_reader *self, const struct track *track,
                      const struct last_stack *last);
};

must_check struct error *replay_trace(struct trace *trace, const struct selection *selection,
                                      const struct replay_options *options,
                                      struct replay_reader *reader, struct progress *progress);
