/* The program's seccomp filters, as they bind the agent. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

/* This thread's. */
uint32_t current_confinement(void);

/* Before the thread loses its channel. */
void remember_confinement(void);

/* Whether kernel_call would make this call. */
bool may_call(long number, const uint64_t arguments[6]);

/* Whether a filter that we know keeps the program's own call from the kernel. */
bool is_refused(const struct syscall_frame *frame);

/* Makes the program's call that sets a filter, or strict mode, and returns its result. */
long confine_on_behalf(const struct syscall_frame *frame, bool is_strict, uint64_t flags);

/* As is_readable, but it never waits for the recorder. */
enum readability {
    UNREADABLE,
    READABLE,
    READING_UNTOLD, /* the filters forbid us to ask */
};

enum readability kernel_can_read(uint64_t address);

#pragma GCC visibility pop
