/* Finds the frames in a sample's copy of the stack. The rule for each address is looked up once, so
 * a frame takes one look into a table. */
#pragma once

#include "source/kernel/feed.h"
#include "source/samples/space.h"
#include "trace/samples.h"

struct found_frame {
    struct sample_frame frame;
    uint64_t callers_stack_pointer; /* from before the call; 0 if it is unknown */
    bool is_signal_frame;
};

typedef VECTOR(struct found_frame) found_frame_list;

/* Replaces the list with those that the copy holds, the innermost first: none for a sample in a
 * probe. The innermost function is charged `ns`. */
void unwind_copy(struct sampled_space *space, struct sampled_code *code, struct sink sink, int tid,
                 const struct stack_copy *copy, uint64_t ns, found_frame_list *frames);
