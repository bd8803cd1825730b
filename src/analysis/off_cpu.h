/* The time that frames spend off the processor, or that samples find in probes.
 *
 * Few frames have any, so it is kept beside a stack and not in it, and plain calls pay nothing. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/* In ticks or in nanoseconds, as its holder says. */
struct off_cpu {
    uint64_t blocked;   /* the thread waited for something */
    uint64_t preempted; /* it could have run, but had no processor */
};

static inline uint64_t off_cpu_sum(struct off_cpu time)
{
    return time.blocked + time.preempted;
}

static inline void off_cpu_add(struct off_cpu *sum, struct off_cpu more)
{
    sum->blocked += more.blocked;
    sum->preempted += more.preempted;
}

struct off_cpu_entry {
    size_t depth;
    struct off_cpu ticks;
    uint64_t probe_ns, probe_samples;
};

/* Of the open frames of one stack that have any such time, the outermost first. */
typedef VECTOR(struct off_cpu_entry) off_cpu_ledger;

/* The depth of the innermost frame with an entry, or 0. */
static inline size_t ledger_depth(const off_cpu_ledger *ledger)
{
    return ledger->count ? vector_last(ledger)->depth : 0;
}

/* Charges the innermost frame, which is at its `depth`. At depth 0 there is none. */
void ledger_charge(off_cpu_ledger *ledger, struct off_cpu_entry charge);

/* The innermost frame ends. Returns its time, and passes that on to its caller. */
struct off_cpu_entry ledger_close(off_cpu_ledger *ledger, size_t depth);
