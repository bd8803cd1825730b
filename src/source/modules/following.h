/* Finds the functions that a timed one may reach by tail calls, in any module. Their exits get
 * probes even if they are not traced themselves, as the timed call ends there. */
#pragma once

#include "source/modules/modules.h"

/* Whether a module that is not traced is to be planned in full for that. */
bool following_wants_plan(const struct filter *filter, const struct module *module);

/* For a module that has just been added. It may add to what the runtime's modules follow, which
 * holds for the processes that load those from now on. */
void following_update(struct modules *modules, struct module *added);
