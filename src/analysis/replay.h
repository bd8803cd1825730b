/* The outline of each stack, one stack after another, in bounded memory. */
#pragma once

#include "analysis/outline.h"

struct replay_options {
    uint64_t most_depth; /* 0 for any */
    uint64_t least_ns;
    bool no_markers; /* the two above hide only calls, their arguments and kernel samples */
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
