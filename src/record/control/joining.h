/* Gets into a running process, in steps that keep its pauses short: all that takes time is done
 * while it runs. After an error in any step, it runs as before. */
#pragma once

#include "patch/transaction.h"
#include "record/control/supervisor.h"

/* Start with the first five fields. */
struct joining {
    struct supervisor *supervisor;
    size_t extra_memory; /* as for shared_memory_open */
    bool has_coarse_clock;
    int pid;
    int tid;                               /* any of its threads */
    VECTOR(struct running_module) modules; /* the loader first, then the program */
    struct transaction transaction;        /* with an installation for each of those */
    resident_list residents;               /* that it had already */
    struct resident ours;
    bool is_idle; /* no thread was seen in those */
    int memory_fd;
    running_list threads;
    uint64_t patched_cycles;
};

/* Only reads the process. */
must_check struct error *joining_plan(struct joining *joining);

/* Cleans up after earlier recorders, and maps the agent, the recording's memory and room for stubs.
 */
must_check struct error *joining_map(struct joining *joining);

/* Writes the stubs, and then the doors to them. The recording must have begun. */
must_check struct error *joining_patch(struct joining *joining);

void joining_free(struct joining *joining);
