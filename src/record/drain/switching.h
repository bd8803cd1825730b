/* The part of nesting that follows longjmp, exceptions, signals and switches of stack. For
 * nesting.c alone. */
#pragma once

#include "record/drain/nesting.h"

/* Each returns false, and changes nothing, if the thread goes to another stack: that is for
 * nesting_switch. */
bool switching_take_arrival(struct nesting *nesting, struct strand *strand,
                            const struct raw_event *event, uint64_t step);
bool switching_take_signal_return(struct nesting *nesting, struct strand *strand,
                                  uint64_t stack_pointer, uint64_t step);

void switching_take_leave(struct strand *strand, uint64_t stack_pointer);

/* Ends the frames of every stack of the process that no thread is on. */
void switching_end_process(struct nesting *nesting, struct strand *strand,
                           enum event_symbol symbol);

/* What nesting.c lends it. */

void strand_enter_lane(struct nesting *nesting, const struct strand *strand);
void strand_emit(struct nesting *nesting, struct strand *strand, unsigned symbol, uint64_t step);
/* Ends the frames past the first `kept`. */
void strand_pop_to(struct nesting *nesting, struct strand *strand, size_t kept, unsigned symbol,
                   uint64_t step);
/* Opens a frame that is no call. */
void strand_call(struct nesting *nesting, struct strand *strand, struct stack_frame frame,
                 uint64_t step);
/* A call, after the end of those that its stack pointer proves over. */
void strand_enter(struct nesting *nesting, struct strand *strand, uint32_t symbol,
                  uint64_t stack_pointer, uint64_t step);
void strand_inherit(struct nesting *nesting, struct strand *strand, struct stack_frame frame,
                    uint64_t step);
