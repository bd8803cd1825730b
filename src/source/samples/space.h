/* What lies at an address of a sampled process. We are told of each module as it is patched, so its
 * samples have a meaning also after the process has gone. The rest is looked up while it lives. */
#pragma once

#include "patch/agent.h"
#include "source/samples/code.h"

struct sampled_region {
    struct range range;
    uint64_t bias;
    struct sampled_file *file;
};

/* Zeroed memory is one of which nothing is known. */
struct sampled_space {
    uint64_t agent;
    struct sampled_file *loader; /* if we have seen it start the program */
    VECTOR(struct sampled_region) regions;
    area_list areas;
    uint64_t missed_ns; /* when a look at the process last found nothing */
};

/* Of a module, in a process. */
struct placed_code {
    struct placement placement;
    uint64_t cycles;
    area_list areas;
};

void space_add(struct sampled_space *space, struct sampled_code *code,
               const struct placed_code *placed);
/* For a child of a fork. */
void space_copy(struct sampled_space *copy, const struct sampled_space *space);
void space_free(struct sampled_space *space);

/* Where a thread is in the program's own code. */
struct code_place {
    struct sampled_file *file; /* NULL in a probe, or in the agent */
    uint64_t address;          /* in the file */
};

struct code_place space_find(struct sampled_space *space, struct sampled_code *code, int tid,
                             uint64_t address);
