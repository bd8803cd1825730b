/* The part of nesting that follows longjmp, exceptions, signals and changes of stack. For
 * nesting.c alone. */
#pragma once

#include "record/drain/nesting.h"

/* Each returns false, and changes nothing, if the thread goes to another stack: that is for
 * nesting_change_stack. */
bool jumps_take_arrival(struct nesting *nesting, struct nested_thread *thread,
                        const struct raw_event *event, uint64_t tick);
bool jumps_take_signal_return(struct nesting *nesting, struct nested_thread *thread,
                              uint64_t stack_pointer, uint64_t tick);

void jumps_take_leave(struct nested_thread *thread, uint64_t stack_pointer);

/* Ends the frames of every stack of the process that no thread is on. */
void jumps_end_process(struct nesting *nesting, struct nested_thread *thread,
                       enum event_symbol symbol);

/* What nesting.c lends it. */

void thread_enter_lane(struct nesting *nesting, const struct nested_thread *thread);
void thread_emit(struct nesting *nesting, struct nested_thread *thread, unsigned symbol,
                 uint64_t tick);
/* Ends the frames past the first `kept`. */
void thread_pop_to(struct nesting *nesting, struct nested_thread *thread, size_t kept,
                   unsigned symbol, uint64_t tick);
/* Opens a frame that is no call. */
void thread_call(struct nesting *nesting, struct nested_thread *thread, struct stack_frame frame,
                 uint64_t tick);
/* A call, after the end of those that its stack pointer proves over. */
void thread_enter(struct nesting *nesting, struct nested_thread *thread, uint32_t symbol,
                  uint64_t stack_pointer, uint64_t tick);
void thread_inherit(struct nesting *nesting, struct nested_thread *thread, struct stack_frame frame,
                    uint64_t tick);
