/* An agent that is in a running process: ours, or one that an earlier recorder left there. */
#pragma once

#include "patch/agent.h"
#include "target/held.h"

struct resident {
    uint64_t agent;
    struct agent_options options;
};

typedef VECTOR(struct resident) resident_list;

/* Those of this build of fluoro, but for the library's standalone programs. */
void residents_find(int tid, resident_list *found);
bool resident_with_cookie(int tid, uint64_t cookie, struct resident *resident);
/* Whether it still is, with the same cookie. */
bool resident_is_there(int tid, const struct resident *resident);
bool resident_is_recording(int tid, const struct resident *resident);
bool resident_has_recorder(int tid, const struct resident *resident);
bool resident_has_channel(const struct resident *resident, uint64_t address);

/* Makes the signal handlers that the program has already go through the agent. */
must_check struct error *resident_wrap_handlers(struct tracee *thread, uint64_t agent);

/* Gives the process, whose threads are all held, its own signal handlers back, and any code that no
 * transaction has. The agent, the stubs and the shared memory stay, for whatever may still return
 * to them. It can be repeated. `is_idle` tells that no thread is running in those. */
must_check struct error *resident_withdraw(const tracee_list *threads,
                                           const struct resident *resident, bool *is_idle);
