#include "target/linux/sleeps.h"

#include <sched.h>
#include <string.h>
#include <time.h>

#include "sys/clock.h"
#include "target/linux/proc.h"

/* Places in /proc/TID/stat, counted from the parenthesis that ends the name. */
#define FLAGS_FIELD 7
#define PROCESSOR_FIELD 37
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
/* The scheduler's clock is not steered, so it may run fast by up to one such part. */
#define CLOCK_ERROR_PARTS 2000

/* The file directly under /proc/TID would add up all threads. */
static char *read_stat(int tid)
{
    auto_free char *name = string_format("task/%d/stat", tid);
    return proc_read(tid, name, NULL);
}

struct sleep sleep_observe(int tid)
{
    auto_free char *stat = read_stat(tid);
    auto_free char *sched = proc_read(tid, "sched", NULL);
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    return (struct sleep){
        .is_asleep = after_name && strncmp(after_name, ") S", strlen(") S")) == 0,
        .is_kernel_worker = stat_number(stat, FLAGS_FIELD) & (PF_IO_WORKER | PF_USER_WORKER),
        .processor = (int)stat_number(stat, PROCESSOR_FIELD),
        .switches = sched_number(sched, "nr_voluntary_switches"),
        .last_ran_ns = sched_number(sched, "se.exec_start"),
    };
}

/* Each processor's clock leaves out its own interrupts and stolen time, so we go there to read it.
 * 0 if we may not. */
static uint64_t clock_of(int processor)
{
    cpu_set_t allowed, there = {0};
    CPU_SET(processor, &there);
    if (sched_getaffinity(0, sizeof allowed, &allowed) ||
        sched_setaffinity(0, sizeof there, &there))
        return 0;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0}); /* brings it up to date */
    auto_free char *sched = read_small_file("/proc/thread-self/sched", NULL);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return sched_number(sched, "se.exec_start");
}

/* `stopped_ns` is when the thread last ran, by the clock of the processor that it has stopped on.
 */
static uint64_t clock_now(int tid, const struct sleep *sleep, uint64_t stopped_ns)
{
    const uint64_t *lag = sleep->lags ? map_find(sleep->lags, sleep->processor) : NULL;
    if (lag)
        return monotonic_ns() - *lag;
    auto_free char *stat = read_stat(tid);
    uint64_t clock = (int)stat_number(stat, PROCESSOR_FIELD) == sleep->processor
                         ? stopped_ns
                         : clock_of(sleep->processor);
    if (clock && sleep->lags)
        *map_insert(sleep->lags, sleep->processor) = monotonic_ns() - clock;
    return clock;
}

uint64_t sleep_began_ns(int tid, const struct sleep *sleep)
{
    if (sleep->began_ns)
        return sleep->began_ns;
    auto_free char *sched = proc_read(tid, "sched", NULL);
    /* The stop is one switch. After more, it has been in another sleep. */
    if (!sleep->is_asleep || !sleep->last_ran_ns ||
        sched_number(sched, "nr_voluntary_switches") != sleep->switches + 1)
        return monotonic_ns();
    uint64_t clock = clock_now(tid, sleep, sched_number(sched, "se.exec_start"));
    uint64_t slept = clock - MIN(clock, sleep->last_ran_ns), now = monotonic_ns();
    return now - MIN(now, slept - slept / CLOCK_ERROR_PARTS);
}
