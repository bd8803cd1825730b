/* Every signal handler of the program is entered through the agent, which the program can't tell.
 * That makes probes safe against signals, and shows handlers the program's own addresses. */
#pragma once

#include "agent/handlers.h"

#ifndef __ASSEMBLER__

#include <signal.h>
#include <ucontext.h>

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

/* Makes the program's rt_sigaction call, and returns its result. */
long sigaction_on_behalf(const uint64_t arguments[6]);
/* Gives each signal the program's own handler again. */
void unwrap_handlers(void);
void before_signal_return(ucontext_t *context);

struct delivery {
    uint64_t handler; /* the program's */
    bool is_called;   /* and then before_signal_return, as its restorer has no probe */
};

/* `index` is that of the thunk which the kernel entered. */
struct delivery agent_on_signal(int number, siginfo_t *info, ucontext_t *context, uint32_t index);

/* The architecture's part. */

/* Steps a thread that was interrupted in a probe out of it, and gives it the address of the
 * program's own instruction. Returns whether context_resume must undo that. */
bool context_present(ucontext_t *context, bool is_fault);
void context_resume(ucontext_t *context);
uint64_t context_pc(const ucontext_t *context);
uint64_t context_stack_pointer(const ucontext_t *context);
/* Whether the code at `address` starts with a jump to stubs. */
bool leads_to_stub(uint64_t address);

#pragma GCC visibility pop

#endif
