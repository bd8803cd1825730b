/* Takes the probes out of some functions of a running process, for good. */
#pragma once

#include "os/held.h"
#include "plan/plan.h"

typedef VECTOR(const struct move *) move_list;

/* What it takes to mute in one module, at a cost that doesn't grow with the module. */
struct muting {
    const struct plan *plan;
    uint32_t module, first_function;
    /* Chains through the moves, plus one: from each function and group, and then from each move. */
    uint32_t *first_of_function, *first_of_group, *next_of_function, *next_of_group;
    uint32_t *needs;   /* by group: its moves whose probes must stay */
    move_list probed;  /* of the functions that were added */
    move_list closing; /* with doors that nothing needs any more */
};

/* `traced` is by function. */
struct muting *muting_new(const struct plan *plan, uint32_t module, uint32_t first_function,
                          const bool *traced);
/* Accepts NULL. */
void muting_free(struct muting *muting);

/* `was_traced` is false for one that is added a second time. */
void muting_add(struct muting *muting, uint32_t function, bool was_traced);
/* Forgets what was added. */
void muting_clear(struct muting *muting);

/* Every thread of the process is held. */
must_check struct error *muting_apply(const struct muting *muting, const tracee_list *threads,
                                      uint64_t agent);
