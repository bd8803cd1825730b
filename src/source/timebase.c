#include "source/timebase.h"

#include "base/memory.h"
#include "isa/clock.h"
#include "sys/clock.h"
#include "target/shared_memory.h"

/* A finer tick would only store noise: reading the counter takes longer. */
#define FINEST_TICK_NS 4
#define NS_IN_FS 1000000
#define PAIR_TRIES 5

struct pair {
    uint64_t cycles, ns;
};

/* The tightest of a few, in case we are preempted. */
static struct pair read_both_clocks(void)
{
    struct pair best = {0};
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < PAIR_TRIES; i++) {
        uint64_t before = cycles_now(), ns = monotonic_ns(), width = cycles_now() - before;
        if (width < tightest) {
            tightest = width;
            best = (struct pair){before + width / 2, ns};
        }
    }
    return best;
}

void timebase_start(struct timebase *timebase)
{
    struct pair before = read_both_clocks();
    uint64_t tick = cycles_tick();
    struct pair after = read_both_clocks();
    if (tick == 1)
        tick =
            MAX(2, FINEST_TICK_NS * (after.cycles - before.cycles) / MAX(after.ns - before.ns, 1));
    uint64_t now = cycles_now();
    *timebase = (struct timebase){.origin = now - tick / 2,
                                  .origin_ns = before.ns,
                                  .origin_cycles = before.cycles,
                                  .cycles_per_tick = tick,
                                  .reciprocal = UINT64_MAX / tick + 1,
                                  .recent = now};
}

uint64_t timebase_now(struct timebase *timebase)
{
    timebase->recent = cycles_now();
    return timebase_tick(timebase, timebase->recent);
}

void timebase_sample(struct timebase *timebase, struct trace_clock *clock)
{
    struct pair now = read_both_clocks();
    clock->ticks = timebase_tick(timebase, now.cycles);
    clock->monotonic_ns = now.ns;
    clock->tick_fs = (unsigned __int128)(now.ns - timebase->origin_ns) * NS_IN_FS *
                     timebase->cycles_per_tick / MAX(now.cycles - timebase->origin_cycles, 1);
}
