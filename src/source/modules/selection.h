/* Applies the user's filter to a module, and names its functions. */
#pragma once

#include "source/modules/modules.h"
#include "target/process.h"

/* In this order, for a module whose path, image and `is_program` are set: whether it is traced; its
 * plan, and its names if the filter will need them; and which of its functions are. */
void module_consider(struct module *module, struct filter *filter);
/* This is the slow step. It changes only the module, so any thread may take it. */
void module_plan(struct module *module, const struct filter *filter, struct progress *progress);
void module_select(struct module *module, struct filter *filter, struct progress *progress);

typedef bool function_test(struct filter *filter, char *const *names, size_t count);

/* Sets, by function, whether the filter's patterns for names want it. */
void module_match(struct module *module, struct filter *filter, struct progress *progress,
                  function_test *wants, bool *wanted);

/* The function that starts at `address` and can be patched, or else why there is none. */
must_check struct error *module_function_at(const struct module *module, uint64_t address,
                                            uint32_t *function);

/* The function that holds `address`, perhaps in a fragment; or NO_INDEX. */
uint32_t module_function_around(const struct module *module, uint64_t address);

/* Opens the module's debug files, if they aren't yet. */
struct names *module_names(struct module *module, struct progress *progress);

/* False if that is not its code. */
bool module_bias_in(const struct module *module, const struct code_mapping *mapping,
                    uint64_t *bias);

/* The same, but true only for the mapping that completes its code. */
bool module_ends_in(const struct module *module, const struct code_mapping *mapping,
                    uint64_t *bias);

/* An error if no process that has this module can be traced. */
must_check struct error *module_check_traceable(const struct module *module);
bool module_watches_syscalls(const struct module *module);

uint64_t module_address_of(const struct module *module, uint32_t function);

bool module_contains_pick(const struct module *module, const struct pick *pick);

/* The name that the user gave the function, with --at or a hook; or NULL. */
const char *module_picked_name(const struct module *module, const struct filter *filter,
                               uint32_t function);

/* Chooses the functions whose exits need no clock, once all else is chosen. */
void module_select_brief(struct module *module, const struct filter *filter);
