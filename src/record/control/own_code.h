/* Answers a program that is about to change its own code, or what probes rely on. Thread `tid`
 * waits for us, and the arguments are those of its request. */
#pragma once

#include "record/control/supervisor.h"

void own_code_restore(struct supervisor *supervisor, int tid, uint64_t agent,
                      const uint64_t arguments[4]);
/* For a REQUEST_REMAPPED. */
void own_code_renew(struct supervisor *supervisor, int tid, uint64_t agent,
                    const uint64_t arguments[4]);
/* False if nothing was done, so that all patches must come out. */
bool own_code_exchange_sleds(struct supervisor *supervisor, int tid, uint64_t agent,
                             const uint64_t arguments[4]);

/* The process records no more. The second notes that this is for a module that can't be traced. */
void own_code_withdraw(struct supervisor *supervisor, int tid, uint64_t agent);
void own_code_withdraw_for(struct supervisor *supervisor, int tid, uint64_t agent,
                           const struct module *module);
