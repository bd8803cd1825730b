/* Stubs for all of a module, in which single functions are switched on and off while it runs.
 *
 * The stubs are built once and never move, so a thread that is in them is always safe. A switch
 * changes the routine that a function's probes call, and opens or closes the doors of its groups.
 * What is on is kept in the process itself, so a fork takes it along. */
#pragma once

#include "patch/pages.h"
#include "plan/stubs.h"

/* A module in one process. */
struct placed_module {
    const struct image *image;
    const struct plan *plan;
    uint32_t number, first_function;
    uint64_t bias, agent;
    /* By function: those that `record` traces anyway. NULL where the agent is a standalone. */
    const bool *traced;
};

/* A probe's call, which ends at this offset in the stubs. */
struct probe_call {
    uint32_t end, function;
};

/* Zeroed at first. It can be opened again, and then keeps the stubs if they are the same. */
struct switchboard {
    struct placed_module module;
    struct stub_area area;
    uint64_t area_at;  /* its entry in the agent's table, or 0 if it isn't in the process yet */
    uint64_t older_at; /* that of the stubs that it replaces, until it has */
    struct stubs stubs;
    VECTOR(struct probe_call) calls;
    uint64_t record, hook, ignore; /* routines, within reach of the stubs */
    VECTOR(struct hook) hooks;     /* by function, as it was when opened */
    bool *wanted;                  /* by function; the caller changes it */
    bool *opening, *closing;       /* by group, once staged */
};

/* Reads what is switched on. Changes nothing in the process. */
must_check struct error *switchboard_open(struct switchboard *board, struct tracee *tracee,
                                          struct placed_module module);

/* Maps the stubs, unless they are there. Nothing leads to them yet, so other threads may run. */
must_check struct error *switchboard_map(struct switchboard *board, struct tracee *tracee);

/* Gathers the changes that `wanted` needs, while every thread is held. */
must_check struct error *switchboard_stage(struct switchboard *board, struct pages *pages);

/* Where a thread at `pc` must go on after those changes. `restart_pc` is as tracee_restart_pc
 * gives.
 */
uint64_t switchboard_safe_pc(const struct switchboard *board, uint64_t pc, uint64_t restart_pc);

void switchboard_free(struct switchboard *board);
