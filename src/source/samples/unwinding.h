/* Finds the frames in a sample's copy of the stack. The rule for each address is looked up once, so
 * a frame takes one look into a table. */
#pragma once

#include "source/kernel/feed.h"
#include "source/samples/space.h"
#include "trace/samples.h"

/* Replaces `frames` with those that the copy holds: none for a sample in a probe. The innermost
 * function is charged `ns`. Returns the sample's flags. */
uint8_t unwind_copy(struct sampled_space *space, struct sampled_code *code, struct sink sink,
                    int tid, const struct stack_copy *copy, uint64_t ns, sample_stack *frames);

/* The frame that a call returns to at `address`. False if that is not the program's code. */
bool unwind_return_address(struct sampled_space *space, struct sampled_code *code, struct sink sink,
                           int tid, uint64_t address, struct sample_frame *frame);
