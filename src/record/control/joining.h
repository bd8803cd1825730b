/* Gets into a running process, in steps that keep its pauses short: all that takes time is done
 * while it runs. After an error in any step, it runs as before. */
#pragma once

#include "patch/transaction.h"
#include "record/control/supervisor.h"

/* Start with the first six fields. */
struct joining {
    struct supervisor *supervisor;
    size_t extra_memory; /* as for shared_memory_open */
    bool has_coarse_clock;
    bool is_last_try; /* a library that comes meanwhile is then left out */
    int pid;
    int tid; /* any of its threads */
    bool is_planned;
    struct startup startup;                /* without its files */
    code_mapping_list mappings;            /* as they were planned */
    VECTOR(struct running_module) modules; /* the loader first, then the program */
    struct transaction transaction;        /* with an installation for each of those */
    resident_list residents;               /* that it had already */
    struct resident ours;
    bool is_idle;      /* no thread was seen in those */
    bool is_overtaken; /* a hold has found it changed */
    int memory_fd;
    running_list threads;
    uint64_t patched_cycles;
};

/* Only reads the process. */
must_check struct error *joining_plan(struct joining *joining);

/* Whether it has run another program or loaded a library since, so that it needs a new plan. */
bool joining_is_stale(const struct joining *joining);

/* Cleans up after earlier recorders, and maps the agent, the recording's memory and room for stubs.
 * The first process makes that memory, as no security module objects to its own. */
must_check struct error *joining_map(struct joining *joining);

/* Writes the stubs, and then the doors to them. The recording must have begun. The sources
 * are told of the process unless it `is_followed`, which it then is. */
must_check struct error *joining_patch(struct joining *joining, bool *is_followed);

void joining_free(struct joining *joining);
