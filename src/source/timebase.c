#include "source/timebase.h"

#include <inttypes.h>

#include "isa/clock.h"
#include "sys/clock.h"
#include "target/clock_source.h"

/* A finer tick would only store noise: reading the counter takes longer. */
#define FINEST_TICK_NS 4
#define NS_IN_FS 1000000
#define PAIR_TRIES 5
/* A millisecond or two. */
#define CHECK_EVERY_CYCLES (1 << 22)
/* Less is no jump. Nor is what NTP's fastest slewing explains, or an error in reading a pair. */
#define LEAST_JUMP_NS 1000000
#define SLEW_ONE_IN 8
#define PAIR_ERROR_NS 5000
/* By then every event from before a jump has been read. */
#define JUMP_MATTERS_NS 1000000000

/* The tightest of a few, in case we are preempted. */
static struct clock_pair read_both_clocks(void)
{
    struct clock_pair best = {0};
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < PAIR_TRIES; i++) {
        uint64_t before = cycles_now(), ns = monotonic_ns(), width = cycles_now() - before;
        if (width < tightest) {
            tightest = width;
            best = (struct clock_pair){before + width / 2, ns};
        }
    }
    return best;
}

void timebase_start(struct timebase *timebase)
{
    struct clock_pair before = read_both_clocks();
    uint64_t tick = cycles_tick();
    struct clock_pair after = read_both_clocks();
    if (tick == 1)
        tick =
            MAX(2, FINEST_TICK_NS * (after.cycles - before.cycles) / MAX(after.ns - before.ns, 1));
    uint64_t now = cycles_now();
    *timebase = (struct timebase){.origin = now - tick / 2,
                                  .first = before,
                                  .checked = after,
                                  .first_asleep_ns = asleep_ns(),
                                  .cycles_per_tick = tick,
                                  .reciprocal = UINT64_MAX / tick + 1,
                                  .recent = now};
}

int64_t cycles_jumped(struct clock_pair first, struct clock_pair last, struct clock_pair now)
{
    double known_ns = (double)MAX(last.ns - first.ns, 1), ns = (double)(now.ns - last.ns);
    double rate = (double)(last.cycles - first.cycles) / known_ns;
    int64_t jump = (int64_t)(now.cycles - last.cycles - (uint64_t)(ns * rate));
    double drift_ns = LEAST_JUMP_NS + ns / SLEW_ONE_IN + ns * PAIR_ERROR_NS / known_ns;
    return rate > 0 && (double)llabs(jump) > drift_ns * rate ? jump : 0;
}

uint64_t timebase_at(struct timebase *timebase, struct clock_pair now)
{
    int64_t jump = cycles_jumped(timebase->first, timebase->checked, now);
    if (jump) {
        timebase->origin += jump;
        timebase->first.cycles += jump;
        timebase->jump = jump;
        timebase->after_jump = (struct clock_pair){timebase->checked.cycles + jump, now.ns};
        timebase->jumps++;
    } else if (now.ns - timebase->after_jump.ns > JUMP_MATTERS_NS) {
        timebase->jump = 0;
    }
    timebase->checked = now;
    timebase->recent = now.cycles;
    return timebase_tick(timebase, now.cycles);
}

int64_t timebase_across_jump(const struct timebase *timebase, uint64_t cycles)
{
    int64_t ahead = cycles_between(timebase->recent, cycles);
    int64_t moved = cycles_between(timebase->recent, cycles + timebase->jump);
    bool fits = cycles_between(timebase->after_jump.cycles, cycles) >= 0 &&
                ahead < llabs(cycles_between(0, timebase->jump)) / 2;
    return fits || moved > 0 ? ahead : moved;
}

uint64_t timebase_now(struct timebase *timebase)
{
    timebase->recent = cycles_now();
    if (timebase->recent - timebase->checked.cycles > CHECK_EVERY_CYCLES)
        return timebase_at(timebase, read_both_clocks());
    return timebase_tick(timebase, timebase->recent);
}

void timebase_sample(struct timebase *timebase, struct trace_clock *clock)
{
    struct clock_pair now = read_both_clocks();
    clock->ticks = timebase_at(timebase, now);
    clock->monotonic_ns = now.ns;
    clock->tick_fs = (unsigned __int128)(now.ns - timebase->first.ns) * NS_IN_FS *
                     timebase->cycles_per_tick / MAX(now.cycles - timebase->first.cycles, 1);
}

void timebase_tell(const struct timebase *timebase, uint64_t faults, struct notes *notes)
{
    static const char advice[] = "counts are exact, and `taskset -c 0` keeps to one counter";
    int64_t slept_ns = (int64_t)(asleep_ns() - timebase->first_asleep_ns);
    const char *doubt = clock_source_doubt();
    if (slept_ns > SECOND_NS / 2)
        notes_add(notes, "the machine was suspended for %.1fs, which times leave out",
                  (double)slept_ns / SECOND_NS);
    else if (timebase->jumps)
        notes_add(notes,
                  "the cycle counter jumped %" PRIu64 " time(s) against the system's clock; that "
                  "is taken out, but calls that were open then may be mistimed",
                  timebase->jumps);
    else if (faults)
        notes_add(notes,
                  "times may be wrong: the cycle counter went back or ran ahead in %" PRIu64
                  " event(s); %s",
                  faults, advice);
    if (doubt)
        notes_add(notes, "times may be wrong: %s; %s", doubt, advice);
}
