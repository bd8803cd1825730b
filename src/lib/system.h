/* What the library needs of the operating system. A port implements this header with libc alone. */
#pragma once

#include "agent/services.h"

/* Has the agent that `fluoro record` put into this process fill in `services`. False if there is
 * none. It runs in every program that has the library, before main, so it must be harmless. */
bool system_find_agent(struct services *services);

/* Starts a host, and maps the agent that it sends, which fills in `services`. Returns 0, or what
 * fail() does. */
int system_join_host(struct services *services);

/* Lets that host, if there is one, hold our threads still. */
void system_admit_host(void);

/* Where the code is that a pointer to a function leads to, past any thunk. */
uint64_t system_definition_of(void *function);
