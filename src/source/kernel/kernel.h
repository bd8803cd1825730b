/* Adds to a recording what the kernel says of the traced threads: when they left a processor, their
 * system calls, and samples of its own stack. Whatever is not permitted becomes a note. */
#pragma once

#include "source/modules/modules.h"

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
};

struct kernel_feed;

/* NULL for KERNEL_LEVEL_NONE, which all functions here accept. It may start a thread. */
struct kernel_feed *kernel_feed_open(enum kernel_level level, struct modules *modules);

/* Follows a thread from now on, with every thread and process that it starts. It may be running,
 * and need not be our child. Follow no thread twice, nor one that a followed thread has started.
 * For one thread at a time, beside the drain. */
void kernel_follow_thread(struct kernel_feed *feed, int tid);

/* The same for each of its threads. Unless they are held still, one that is born meanwhile may be
 * missed. */
void kernel_follow_process(struct kernel_feed *feed, int pid);

/* While a thread is stepped, its switches and samples outside system calls are our doing. */
void kernel_note_stepping(struct kernel_feed *feed, int tid, bool is_stepped);

/* After the drain has stopped. It may add a note. */
void kernel_feed_close(struct kernel_feed *feed, struct kernel_totals *totals);
