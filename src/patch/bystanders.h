/* Moves held threads out of code that is about to change, to where they do the same. */
#pragma once

#include "plan/stubs.h"
#include "target/tracee.h"

/* Gives where a thread at `pc` must go on. `restart_pc` is as tracee_restart_pc gives. */
typedef uint64_t pc_mover(const void *context, uint64_t pc, uint64_t restart_pc);

/* Moves the thread, and what its signal handlers will return to. */
must_check struct error *bystander_move(struct tracee *thread, pc_mover *mover,
                                        const void *context);

/* For a mover: the place in the stubs for an instruction that moves there now, or else `pc`.
 * `opening` is by group; NULL stands for all that the stubs hold. */
uint64_t bystander_in_stubs(const struct plan *plan, const struct stubs *stubs, const bool *opening,
                            uint64_t code_start, uint64_t pc, uint64_t restart_pc);

/* A thread that has taken a short jump stands on an island, which is about to be other code again.
 */
void bystander_leave_island(struct tracee *thread, struct range stubs);
