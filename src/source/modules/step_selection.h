/* Which functions start stepping. */
#pragma once

#include "source/modules/modules.h"

/* Applies the filter's `stepped` to a module that is planned. What matches is traced too. */
void step_select(struct modules *modules, struct module *module);
