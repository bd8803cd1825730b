/* Turns the cycle counts in events into ticks since the start of the recording. */
#pragma once

#include "trace/model.h"

/* Events hold this many bits of the counter: 26 hours at 3 GHz. */
#define EVENT_CLOCK_BITS 48

struct timebase {
    uint64_t origin; /* in cycles, half a tick before a moment at which the counter moved */
    uint64_t origin_ns, origin_cycles;
    uint64_t cycles_per_tick;
    uint64_t reciprocal; /* 2^64 / cycles_per_tick */
    uint64_t recent;     /* cycles, within hours of every event that is yet to be read */
};

void timebase_start(struct timebase *timebase);

/* The tick that it is now. */
uint64_t timebase_now(struct timebase *timebase);

/* Fills in the moment and the length of a tick. */
void timebase_sample(struct timebase *timebase, struct trace_clock *clock);

/* Only the low EVENT_CLOCK_BITS of `cycles` count. */
static inline uint64_t timebase_tick(const struct timebase *timebase, uint64_t cycles)
{
    const unsigned spare = 64 - EVENT_CLOCK_BITS;
    int64_t since = (int64_t)(timebase->recent - timebase->origin) +
                    ((int64_t)((cycles - timebase->recent) << spare) >> spare);
    return (unsigned __int128)(since < 0 ? 0 : since) * timebase->reciprocal >> 64;
}
