/* What lies at an address of a stepped thread: the program's code, our stubs, or the agent. */
#pragma once

#include "patch/agent.h"
#include "source/step/code.h"

struct step_region {
    uint64_t start, end, bias;
    struct step_module *home;
};

/* Start with the first three. The rest is read when it is needed. */
struct step_space {
    struct step_code *code;
    int tid;
    uint64_t agent;
    area_list areas;
    VECTOR(struct step_region) regions;
    struct map originals; /* address in the stubs -> the program's that it stands for, or 0 */
};

/* For when the thread's mappings have changed. It can be used again. */
void step_space_clear(struct step_space *space);

enum step_ground {
    GROUND_PROGRAM,
    GROUND_STUBS,
    GROUND_AGENT,
    GROUND_NONE, /* nothing is mapped there */
};

enum step_ground step_space_ground(struct step_space *space, uint64_t address);

/* The program's instruction that starts at an address in the stubs, or 0 amid a probe. */
uint64_t step_space_original(struct step_space *space, uint64_t address);

/* NULL if nothing is mapped there. Valid until the next call. */
const struct step_region *step_space_region(struct step_space *space, uint64_t address);

/* Whether the module with this code has been patched. */
bool step_space_is_patched(const struct step_space *space, uint64_t address);
