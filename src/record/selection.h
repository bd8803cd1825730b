/* Applies the user's filter to a module, and names its functions. */
#pragma once

#include "record/modules.h"

/* Plans a module whose path, image and `is_program` are set, and chooses its functions. */
void module_select(struct module *module, struct filter *filter, struct progress *progress);

/* Opens the module's debug files, if they aren't yet. */
struct names *module_names(struct module *module, struct progress *progress);

uint64_t module_address_of(const struct module *module, uint32_t function);

/* The name that the user gave the function, or NULL. */
const char *module_picked_name(const struct module *module, const struct filter *filter,
                               uint32_t function);
