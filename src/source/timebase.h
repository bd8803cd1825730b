/* Turns the cycle counts in events into ticks since the start of the recording. Ticks follow
 * CLOCK_MONOTONIC, so where the counter jumps against that, as in a suspend, the jump is taken out.
 */
#pragma once

#include "source/notes.h"

/* Events hold this many bits of the counter: 26 hours at 3 GHz. */
#define EVENT_CLOCK_BITS 48

struct clock_pair {
    uint64_t cycles, ns;
};

struct timebase {
    uint64_t origin; /* in cycles, half a tick before a moment at which the counter moved */
    uint64_t cycles_per_tick;
    uint64_t reciprocal; /* 2^64 / cycles_per_tick */
    uint64_t recent;     /* cycles, within hours of every event that is yet to be read */
    struct clock_pair first, checked;
    /* While events from before it may be unread: the last jump, in cycles, and the earliest moment
     * that it can have ended at. */
    int64_t jump;
    struct clock_pair after_jump;
    uint64_t jumps, first_asleep_ns;
};

void timebase_start(struct timebase *timebase);

/* The tick that it is now. Call it between the writing of an event and its reading. */
uint64_t timebase_now(struct timebase *timebase);
/* The same, given the clocks. */
uint64_t timebase_at(struct timebase *timebase, struct clock_pair now);

/* Fills in the moment and the length of a tick. */
void timebase_sample(struct timebase *timebase, struct trace_clock *clock);

/* Notes a suspend, and any reason to doubt the counter. `faults` events had a time that can't be.
 */
void timebase_tell(const struct timebase *timebase, uint64_t faults, struct notes *notes);

/* How far the counter is from where its rate between `first` and `last` would have it `now`; or 0
 * if that is no more than drift. */
int64_t cycles_jumped(struct clock_pair first, struct clock_pair last, struct clock_pair now);

/* Only the low EVENT_CLOCK_BITS count, here and below. */
static inline int64_t cycles_between(uint64_t from, uint64_t to)
{
    const unsigned spare = 64 - EVENT_CLOCK_BITS;
    return (int64_t)((to - from) << spare) >> spare;
}

/* For while there is a `jump`: how far `cycles` is ahead of `recent`, whichever side it is from. */
int64_t timebase_across_jump(const struct timebase *timebase, uint64_t cycles);

static inline uint64_t timebase_tick(const struct timebase *timebase, uint64_t cycles)
{
    int64_t since = (int64_t)(timebase->recent - timebase->origin) +
                    (unlikely(timebase->jump) ? timebase_across_jump(timebase, cycles)
                                              : cycles_between(timebase->recent, cycles));
    return (unsigned __int128)(since < 0 ? 0 : since) * timebase->reciprocal >> 64;
}
