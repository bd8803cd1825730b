/* Adds to a recording what the kernel says of the traced threads: when they left a processor, their
 * system calls, and samples of its own stack. Whatever is not permitted becomes a note. */
#pragma once

#include "source/modules/modules.h"
#include "source/source.h"

enum kernel_level {
    KERNEL_LEVEL_SWITCHES,
    KERNEL_LEVEL_ALL,
    KERNEL_LEVEL_NONE,
};

static inline enum kernel_level kernel_level_for(bool wants_all, bool refuses_switches)
{
    return wants_all          ? KERNEL_LEVEL_ALL
           : refuses_switches ? KERNEL_LEVEL_NONE
                              : KERNEL_LEVEL_SWITCHES;
}

struct kernel_totals {
    uint64_t switches, system_calls, samples, lost;
    uint64_t preempted_ns; /* of all threads */
};

struct kernel_feed;

/* Adds it to `sources`, and it lasts until that is closed, which fills in `totals`. NULL for
 * KERNEL_LEVEL_NONE, which all functions here accept, unless it carries the sampler's copies of
 * stacks. It may start a thread. */
struct kernel_feed *kernel_feed_open(enum kernel_level level, bool carries_stacks,
                                     struct modules *modules, struct kernel_totals *totals,
                                     source_list *sources);

/* While a thread is stepped, its switches and samples outside system calls are our doing. */
void kernel_note_stepping(struct kernel_feed *feed, int tid, bool is_stepped);
