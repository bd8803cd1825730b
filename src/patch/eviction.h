/* Takes our memory out of a process that wants its place. Its doors must be gone by then. */
#pragma once

#include "patch/agent.h"

/* The first of the held threads waits in the agent, and finds its own way on. */

/* Leads the threads out of the stubs that start at `stubs`, and unmaps those. If some thread still
 * needs them, that is no error, and they stay. */
must_check struct error *evict_stubs(const tracee_list *threads, uint64_t agent, uint64_t stubs);

/* Whether no other thread is in the agent or in any stubs, or will return there from a handler. */
bool agent_is_deserted(const tracee_list *threads, uint64_t agent);
