/* A held thread's insides, and system calls that it makes for us. For this folder only. */
#pragma once

#include <sys/user.h>

#include "target/confinement.h"
#include "target/linux/resumption.h"

#define RED_ZONE 128
#define SYSCALL_SIZE 2

struct known_filters {
    bool is_learnt, is_strict;
    uint32_t confinement;
    const struct filter_store *store;
    struct filter_store *own_store; /* the same, if it is ours to free */
};

struct tracee {
    int tid, memory;                   /* the second is -1 until it is needed */
    struct user_regs_struct registers; /* as the program would see them */
    struct resumption resumption;
    struct sleep sleep; /* only of one that is left running */
    uint64_t since_ns;
    bool is_saved, is_gone;
    uint64_t held_signals; /* that came meanwhile, to pass on */
    uint64_t gadget;       /* 0 until it is written */
    /* Signals are blocked during our calls, unless the agent has seen to that. */
    bool may_get_signals, has_blocked;
    uint64_t mask;
    struct known_filters filters;
};

struct tracee *tracee_new(int tid);
/* Takes no descriptor yet, as there may be thousands of threads. `sleep` is recent, and `sibling`
 * is a held thread of the same process, or NULL. */
must_check struct error *tracee_stop_lightly(int tid, const struct sleep *sleep,
                                             const struct tracee *sibling, struct tracee **tracee);
/* As tracee_unwatch, for one that a signal may have stopped since it was last seen. */
void tracee_unwatch_since(int tid, const struct sleep *sleep);
must_check struct error *tracee_open_memory(struct tracee *tracee);
must_check struct error *tracee_call(struct tracee *tracee, long number,
                                     const uint64_t arguments[6], uint64_t *result);

/* Whether the thread is on its way out of a system call. */
bool is_behind_call(int tid, const struct user_regs_struct *registers);
/* Does what the kernel does for a call that is to be made again, and nothing for any other. */
void restart_call(struct user_regs_struct *registers);

/* Whether its seccomp filters allow that; and the error to give if not. */
bool tracee_may_call(struct tracee *tracee, long number, const uint64_t arguments[6]);
struct error *forbidden_call(long number);
/* The same for any thread that we have stopped. */
bool thread_may_call(int tid, long number, const uint64_t arguments[6]);

/* Where a few words can be put for such a call, below what it takes of the stack itself. */
static inline uint64_t tracee_scratch(const struct tracee *tracee)
{
    return tracee->registers.rsp - 4 * RED_ZONE -
           (tracee->resumption.needs_code ? RED_ZONE + RESUMPTION_STACK_BYTES : 0);
}
