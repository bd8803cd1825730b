/* A held thread's insides, and system calls that it makes for us. For this folder only. */
#pragma once

#include <sys/user.h>

#include "target/tracee.h"

#define RED_ZONE 128
#define SYSCALL_SIZE 2

struct tracee {
    int tid, memory; /* the second is -1 until it is needed */
    struct user_regs_struct registers;
    bool is_saved, is_gone;
    uint64_t held_signals; /* that came meanwhile, to pass on */
    uint64_t gadget;       /* 0 until it is written */
    /* Signals are blocked during our calls, unless the agent has seen to that. */
    bool may_get_signals, has_blocked;
    uint64_t mask;
};

struct tracee *tracee_new(int tid);
/* Takes no descriptor yet, as there may be thousands of threads. */
must_check struct error *tracee_stop_lightly(int tid, struct tracee **tracee);
must_check struct error *tracee_open_memory(struct tracee *tracee);
must_check struct error *tracee_call(struct tracee *tracee, long number,
                                     const uint64_t arguments[6], uint64_t *result);

/* Where a few words can be put for such a call, below what it takes of the stack itself. */
static inline uint64_t tracee_scratch(const struct tracee *tracee)
{
    return tracee->registers.rsp - 3 * RED_ZONE;
}
