/* Answers a program that is about to patch its own sleds, or has. See patch/sleds.h. */
#pragma once

#include "source/modules/modules.h"
#include "target/tracee.h"

/* For a REQUEST_SLEDS. False if nothing was done, so that all patches must come out. */
bool sleds_serve(struct modules *modules, struct shared *shared, int tid, uint64_t agent,
                 const uint64_t arguments[4]);

/* Gives the module its own code back, for the stubs that start at `stubs`. */
must_check struct error *module_restore(const struct module *module, struct tracee *tracee,
                                        uint64_t agent, uint64_t stubs);
