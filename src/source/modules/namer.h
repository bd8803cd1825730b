/* Reads a module's debug information on a thread of its own while the program runs, so that little
 * of that is left for the end. It holds the module's `names_lock` whenever it uses the names. */
#pragma once

#include "source/modules/modules.h"

/* Does nothing if the module has one already. */
void namer_start(struct module *module);

/* Has it look up a function's source, which makes doing so again quick. */
void namer_add(struct module *module, uint64_t address);

/* Waits for what it has begun, with `progress` if that isn't NULL, and frees it. */
void namer_stop(struct module *module, struct progress *progress);
