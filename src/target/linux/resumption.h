/* Lets a stopped thread go on so that the system call which it was in ends as it would have. The
 * thread needs nothing more of us for that, so we may detach, or die. A port of Linux to another
 * processor implements this. */
#pragma once

#include <sys/user.h>

#include "target/linux/remainder.h"

/* The most that it takes of the thread's stack, below the red zone. */
#define RESUMPTION_STACK_BYTES 640

struct resumption {
    struct remainder remainder;
    bool needs_code; /* the program's own instruction can't make the remainder */
    uint64_t code;   /* where that is in the process: another thread's, or 0 to have it found */
};

/* Takes the registers of a thread that we have interrupted, and leaves those that the program
 * would see, even if an earlier stop has given the thread a remainder to make. */
void resumption_plan(int tid, const struct sleep *sleep, struct user_regs_struct *registers,
                     struct resumption *resumption);

/* Gives the registers with which it goes on from now, and prepares its stack for them. Only the
 * program counter may have changed since the plan. */
struct user_regs_struct resumption_registers(int tid, const struct user_regs_struct *registers,
                                             struct resumption *resumption);

/* For a context that a signal has saved in a remainder: the address of the word that says where it
 * goes on in the program. 0 for any other. */
uint64_t resumption_saved_pc(int tid, uint64_t pc, uint64_t stack_pointer);
