/* Hooks and unhooks functions of a running process, as its libfluoro asks. */
#pragma once

#include "record/drain/drain.h"

/* `agent` is the agent's address in the process of thread `tid`, which waits for the answer. After
 * an error, nothing has changed. `drain` is NULL between recordings. */
must_check struct error *hooks_answer(struct modules *modules, struct drain *drain, int tid,
                                      uint64_t agent, const struct question *question,
                                      uint64_t *count);
