/* The time that a thread spends off the processor. */
#pragma once

#include <stdint.h>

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
