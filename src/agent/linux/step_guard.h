/* A recorder that dies while it steps a thread leaves the trap flag set, and the next trap would
 * kill the program. The kernel clears the flag as it enters a handler, so any handler will do. */
#pragma once

#include "agent/linux/signals.h"

#pragma GCC visibility push(hidden)

/* Handles SIGTRAP in the program's place, unless it has chosen otherwise. False if its sandbox
 * forbids that. */
bool guard_steps(void);

/* That handler. For a trap of the program's own, it does what the default would. */
void on_unhandled_trap(int number, siginfo_t *info, ucontext_t *context);

bool is_stray_step(const siginfo_t *info, const ucontext_t *context);

#pragma GCC visibility pop
