/* Hooks and unhooks functions of a running process, as its libfluoro asks. */
#pragma once

#include "patch/switchboard.h"
#include "record/drain/drain.h"

/* Start with the first two fields. */
struct hooks {
    struct modules *modules;
    bool has_standalones;                /* and not programs that `record` launched */
    VECTOR(struct switchboard *) boards; /* by module */
};

/* `agent` is the agent's address in the process of thread `tid`, which waits for the answer. After
 * an error, nothing has changed. `drain` is NULL between recordings. */
must_check struct error *hooks_answer(struct hooks *hooks, struct drain *drain, int tid,
                                      uint64_t agent, const struct question *question,
                                      uint64_t *count);
void hooks_free(struct hooks *hooks);
