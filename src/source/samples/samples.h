/* Samples of where the threads are in the program's own code. They give the shares of time, as
 * probes can't without distorting them. docs/times.md tells how. */
#pragma once

#include "source/kernel/kernel.h"

struct sample_totals {
    uint64_t samples, lost;
    uint64_t program_ns, probe_ns; /* of CPU time; the second with the samples' own cost */
};

struct sampling;

/* Adds it to `sources`, after the probes; it lasts until that is closed, which fills in `totals`.
 * `kernel` must carry stacks. `budget` is as in the options of a recording. */
struct sampling *sampling_open(struct kernel_feed *kernel, struct modules *modules, double budget,
                               struct sample_totals *totals, source_list *sources);
