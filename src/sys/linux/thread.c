#include "sys/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sys/clock.h"

/* A tenth of a contended core: out of the way, but never starved. */
#define BACKGROUND_NICENESS 10
/* The least that the kernel takes. Since Linux 6.12, the thread with the shorter slice goes first.
 */
#define SHORTEST_SLICE_NS 100000

bool own_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t blocked, original;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &original);
    bool has_started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    return has_started;
}

void own_thread_give_way(void)
{
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + BACKGROUND_NICENESS);
}

void own_thread_use_idle_time(void)
{
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
}

void own_thread_be_punctual(void)
{
    /* The first version of struct sched_attr, which older C libraries lack. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } wanted = {sizeof wanted, SCHED_OTHER, .niceness = getpriority(PRIO_PROCESS, gettid()),
                .slice_ns = SHORTEST_SLICE_NS};
    prctl(PR_SET_TIMERSLACK, 1);
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &wanted, 0);
}

void bell_wake(_Atomic uint32_t *bell)
{
    syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool bell_wake_one(_Atomic uint32_t *bell)
{
    return syscall(SYS_futex, bell, FUTEX_WAKE, 1, NULL, NULL, 0) > 0;
}

void bell_ring(_Atomic uint32_t *bell)
{
    ++*bell;
    bell_wake(bell);
}

void bell_wait(_Atomic uint32_t *bell, uint32_t seen, uint64_t most_ns)
{
    struct timespec limit = {(time_t)(most_ns / SECOND_NS), (long)(most_ns % SECOND_NS)};
    syscall(SYS_futex, bell, FUTEX_WAIT, seen, &limit, NULL, 0);
}
