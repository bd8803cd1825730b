/* Takes the probes out of some functions of a running process, for good. */
#pragma once

#include "os/held.h"
#include "plan/plan.h"

/* Functions of one module. */
struct muting {
    const struct plan *plan;
    uint32_t module, first_function;
    VECTOR(const struct move *) probed; /* their moves that have probes */
    bool *closing;                      /* by group: nothing needs it any more */
};

/* By function: `muted` are those that are to be, and `traced` those that stay. */
void muting_prepare(struct muting *muting, const bool *muted, const bool *traced);
void muting_free(struct muting *muting);

/* Every thread of the process is held. */
must_check struct error *muting_apply(const struct muting *muting, const tracee_list *threads,
                                      uint64_t agent);
