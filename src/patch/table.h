/* What each function of a recording should have. Whoever wants code changed edits this, and has a
 * transaction make a process match it. */
#pragma once

#include "plan/stubs.h"

/* How a function's probes are toggled in one process. */
enum function_state {
    STATE_AS_BUILT,
    STATE_MUTED,
    STATE_HOOKED,
};

/* A module's stubs, and the place that they were built for. */
struct built_stubs {
    struct stubs stubs;
    uint64_t agent, bias;
    uint32_t shape; /* as in their area */
};

struct module_patch {
    const struct image *image;
    const struct plan *plan;
    uint32_t number; /* its place in the table, and what the agent calls it */
    /* Each function's probes: calls, blocks, arguments, steps. Stubs are built from this, so it
     * stays the same once some are installed. What depends on the process is left open. */
    struct stub_request probes;
    bool *muted; /* by function, or NULL: these may change at any time, in a table that mutes */

    /* The transactions' own. */
    struct built_stubs *latest;               /* or NULL */
    uint32_t *first_of_group, *next_of_group; /* chains through the moves, plus one */
};

struct patch_table {
    VECTOR(struct module_patch *) modules;
    bool mutes;
    bool is_attached;   /* the processes are not our descendants, and will outlive the recording */
    bool is_standalone; /* they have only libfluoro's hooks, and an agent that watches nothing */
};

/* Sets its number. It must stay where it is. */
void patch_table_add(struct patch_table *table, struct module_patch *patch);
void module_patch_set_muted(struct module_patch *patch, uint32_t function, bool is_muted);
void module_patch_free(struct module_patch *patch);

/* For a function that is not hooked. */
static inline enum function_state module_patch_state(const struct module_patch *patch,
                                                     uint32_t function)
{
    return patch->muted && patch->muted[function] ? STATE_MUTED : STATE_AS_BUILT;
}

/* The move of the group that follows `move`, or its first after NULL. NULL at the end. */
const struct move *module_patch_next(struct module_patch *patch, uint32_t group,
                                     const struct move *move);

/* Accepts NULL. */
void built_stubs_free(struct built_stubs *built);
