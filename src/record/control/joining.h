/* Gets into a running process, in steps that keep its pauses short: all that takes time is done
 * while it runs. After an error in any step, it runs as before. */
#pragma once

#include "patch/resident.h"
#include "record/control/supervisor.h"

/* A module's stubs in that process. */
struct joined_stubs {
    uint64_t address;
    size_t room; /* 0 if it is to have none */
    bool is_mapped;
    struct stubs stubs;
    struct stub_area area;
};

/* Start with the first four fields. */
struct joining {
    struct supervisor *supervisor;
    size_t extra_memory; /* as for shared_memory_open */
    int pid;
    int tid;                               /* any of its threads */
    VECTOR(struct running_module) modules; /* the loader first, then the program */
    struct joined_stubs *stubs;            /* by module */
    resident_list residents;               /* that it had already */
    struct resident ours;
    int memory_fd;
    running_list threads;
    uint64_t patched_cycles, paused_ns;
};

/* Only reads the process. */
must_check struct error *joining_plan(struct joining *joining);

/* Cleans up after earlier recorders, and maps the agent, the recording's memory and room for stubs.
 */
must_check struct error *joining_map(struct joining *joining);

/* Writes the stubs, and then the doors to them. The recording must have begun. */
must_check struct error *joining_patch(struct joining *joining);

void joining_free(struct joining *joining);
