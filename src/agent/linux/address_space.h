/* To the program, the addresses of our stubs, agent and buffer are free. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

bool touches_ours(uint64_t start, uint64_t size);
uint64_t size_of_ours(void);

/* Makes the program's munmap, mprotect or madvise as if there were holes in place of those. Returns
 * whether it succeeded. */
bool perform_around_ours(struct syscall_frame *frame);

/* Clears the range that a call asks for. Returns whether it had to, and the frame is settled. */
bool yield_to(struct syscall_frame *frame);

/* Has the call made once more, from its probe. The caller puts its number back. */
void make_again(struct syscall_frame *frame);

/* Ends the recording of this process, so that none of our memory is needed, and has the call made
 * by the program's own code. The arguments are those of REQUEST_LEAVE. False if that was not done.
 */
bool leave_for(struct syscall_frame *frame, const uint64_t arguments[4]);

#pragma GCC visibility pop
