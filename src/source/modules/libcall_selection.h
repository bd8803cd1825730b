/* Which functions of the C and C++ runtime `--libcalls` probes. */
#pragma once

#include "source/modules/modules.h"

/* A module that `is_wanted` is traced whole, even one of the runtime. */
enum libcall_side libcalls_side_of(const struct filter *filter, const struct module *module,
                                   bool is_wanted);
/* Chooses and names the functions of a module on SIDE_RUNTIME, before it joins the others. */
void libcalls_select(struct modules *modules, struct module *module);
