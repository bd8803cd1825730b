/* Samples of where the threads are in the program's own code. They give the shares of time, as
 * probes can't without distorting them. docs/times.md tells how. */
#pragma once

#include "source/kernel/kernel.h"

struct sample_totals {
    bool are_polled;
    uint64_t samples, lost;
    uint64_t cpu_ns;   /* of all threads, in the kernel too */
    uint64_t probe_ns; /* of that, in probes and in being sampled */
    /* If they are polled: waits for a processor, and CPU time in the agent's own pauses. */
    uint64_t queued_ns, busy_ns;
    /* Or else: what the timer's samples stand for, and how much of that they took themselves. */
    uint64_t timer_ns, interrupted_ns;
};

struct sampling;

/* Adds it to `sources`, after the probes; it lasts until that is closed, which fills in `totals`.
 * `kernel` carries copies of stacks; or else it is NULL, and probes must say where they are.
 * `budget` is as in the options of a recording. It may start a thread. */
struct sampling *sampling_open(struct kernel_feed *kernel, struct modules *modules, double budget,
                               struct sample_totals *totals, source_list *sources);
