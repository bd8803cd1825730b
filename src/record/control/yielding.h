/* Gives a process the addresses that it wants of ours. */
#pragma once

#include "record/control/supervisor.h"

/* Gives the thread's process its code and its signal handlers back, and notes `why`, which it
 * takes. Returns whether that was done. */
bool yield_process(struct supervisor *supervisor, int tid, struct error *why);

/* For a REQUEST_EVICT. The stubs are built again elsewhere, if there is room. */
void yield_stubs(struct supervisor *supervisor, int tid, uint64_t agent,
                 const uint64_t arguments[4]);

/* For a REQUEST_LEAVE. Returns whether the agent and the buffer may now be taken. */
bool yield_everything(struct supervisor *supervisor, int tid, uint64_t agent,
                      const uint64_t arguments[4]);
