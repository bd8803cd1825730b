/* Has the kernel report on chosen threads, into one ring of records for each processor. The threads
 * hold no descriptor or mapping for it.
 *
 * On Linux these are perf events. A port whose perf_follow fails records all but off-CPU time and
 * --kernel, with a note; and where it can copy no stacks, threads are polled. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

enum perf_source {
    PERF_SOURCE_SWITCHES, /* the others need it */
    PERF_SOURCE_SAMPLES,
    PERF_SOURCE_SYSTEM_CALLS,
};

/* A sample interrupts the thread for a few microseconds, so this costs under 1%. */
#define PERF_SAMPLE_PERIOD_NS 1000000

/* It tells at once. */
bool perf_is_allowed(void);

struct perf;

/* Starts what takes the kernel a while, on a thread. With `is_detailed`, the rings are large enough
 * for samples and system calls. It raises our limit on descriptors, so start the program first. */
struct perf *perf_open(bool is_detailed, bool copies_stacks);
void perf_close(struct perf *perf);

/* Reports on the thread from now on, and on all that it starts. A thread that is gone is no error.
 * An error's hint names the setting that would allow it. For one thread at a time. */
must_check struct error *perf_follow(struct perf *perf, enum perf_source source, int tid);

/* What a copy of its stack takes from a thread here, as measured. */
uint64_t perf_stack_cost_ns(struct perf *perf);

/* Of a thread's time on a processor. */
struct stack_periods {
    uint64_t dense_ns, sparse_ns;
};

/* As perf_follow, for copies of the stack whenever a period ends in the program's own code. They
 * have rings of their own, so that they crowd out no other record. */
must_check struct error *perf_follow_stacks(struct perf *perf, int tid,
                                            struct stack_periods periods);

/* The rest may run beside those, on one other thread. */

/* The CPU time so far of the threads whose stacks are copied, also of those that have ended. */
uint64_t perf_sampled_ns(struct perf *perf);

/* All threads go from the dense period to the sparse one. */
void perf_thin_out(struct perf *perf);

/* The unread records are from `tail` to `head`, which only grow, and wrap at `size`. */
struct perf_ring {
    const uint8_t *bytes;
    uint64_t size; /* a power of two */
    uint64_t tail, head;
    uint32_t processor;
    bool holds_stacks;
};

enum ring_set {
    RINGS_OF_KERNEL,
    RINGS_OF_STACKS,
    RING_SET_COUNT,
};

size_t perf_ring_count(const struct perf *perf, enum ring_set set);
struct perf_ring perf_ring_look(const struct perf *perf, enum ring_set set, size_t index);
void perf_ring_give_back(struct perf *perf, enum ring_set set, size_t index, uint64_t tail);

/* All the kernel's records that found no room, also those that no record has told of yet. 0 before
 * Linux 6.0. */
uint64_t perf_lost(struct perf *perf);

/* The clock of the records, in nanoseconds. Nothing adjusts its rate. */
uint64_t perf_clock_ns(const struct perf *perf);
