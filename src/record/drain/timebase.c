#include "record/drain/timebase.h"

#include "arch/clock.h"
#include "base/memory.h"
#include "os/shared_memory.h"

/* A finer step would only store noise: reading the counter takes longer. */
#define FINEST_STEP_NS 4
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
    uint64_t step = cycles_step();
    struct pair after = read_both_clocks();
    if (step == 1)
        step =
            MAX(2, FINEST_STEP_NS * (after.cycles - before.cycles) / MAX(after.ns - before.ns, 1));
    uint64_t now = cycles_now();
    *timebase = (struct timebase){.origin = now - step / 2,
                                  .origin_ns = before.ns,
                                  .origin_cycles = before.cycles,
                                  .cycles_per_step = step,
                                  .reciprocal = UINT64_MAX / step + 1,
                                  .recent = now};
}

uint64_t timebase_now(struct timebase *timebase)
{
    timebase->recent = cycles_now();
    return timebase_step(timebase, timebase->recent);
}

void timebase_sample(struct timebase *timebase, struct trace_clock *clock)
{
    struct pair now = read_both_clocks();
    clock->steps = timebase_step(timebase, now.cycles);
    clock->monotonic_ns = now.ns;
    clock->step_fs = (unsigned __int128)(now.ns - timebase->origin_ns) * NS_IN_FS *
                     timebase->cycles_per_step / MAX(now.cycles - timebase->origin_cycles, 1);
}
