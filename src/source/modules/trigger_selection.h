/* Which functions `--trigger` watches. */
#pragma once

#include "source/modules/modules.h"

/* Finds the functions of a new module that the filter's triggers name. */
void triggers_select(struct modules *modules, struct module *module);
