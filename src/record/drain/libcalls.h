/* `--libcalls`: the calls that traced code makes into the C and C++ runtime, as leaves.
 *
 * The runtime's exported functions get entry probes. All of its functions get a probe at each
 * return, since any may end a call that another began, and a mark at each tail jump. The drain then
 * leaves out the entries that the runtime itself caused. */
#pragma once

#include "record/drain/nesting.h"
#include "source/modules/modules.h"

enum libcall libcall_of(struct nesting *nesting, uint32_t number);
/* Whether the entry of function `number` is to be left out. */
bool libcalls_hide_entry(struct nesting *nesting, struct nested_thread *thread, uint32_t number,
                         uint64_t stack_pointer);
/* Takes a MARK_CALLER. A caller that is counted has no frame to be known by. */
void libcalls_take_caller(struct nesting *nesting, struct nested_thread *thread, uint64_t module);
/* Takes a MARK_OUTER_TAIL_CALL or a MARK_INNER_TAIL_CALL. */
void libcalls_take_tail_call(const struct nesting *nesting, struct nested_thread *thread,
                             const struct raw_event *event);

/* Every call at or below the stack pointer is over. */
static inline void libcalls_end_hidden(struct stack *stack, uint64_t stack_pointer)
{
    while (stack->hidden.count && vector_last(&stack->hidden)->stack_pointer <= stack_pointer)
        stack->hidden.count--;
}
