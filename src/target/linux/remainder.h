/* What is left to do of a system call that our stop has interrupted.
 *
 * To the kernel a stop is a signal. Most calls are then simply made again. But one that has moved
 * some of its data returns that much, and one with a relative timeout would wait for all of it once
 * more. For those the remainder is a few calls, which the thread makes by itself once it is let go.
 */
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

#include "target/linux/sleeps.h"

/* The kernel's own results for a call that is to be made again. */
#define ERESTARTSYS 512           /* unless a handler without SA_RESTART runs first */
#define ERESTARTNOINTR 513        /* always */
#define ERESTARTNOHAND 514        /* unless any handler runs first */
#define ERESTART_RESTARTBLOCK 516 /* the same, by restart_syscall, which keeps the deadline */

static inline bool result_restarts(int64_t result)
{
    return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

struct system_call {
    uint64_t number, arguments[6];
};

/* How a step's result is taken. From `least` to `least + span`, it leads to the next step. */
struct step_rule {
    uint64_t least, span;
    int64_t done;    /* is added to a positive result; unless it is 0, it hides an error */
    int64_t if_zero; /* stands for a result of 0 */
};

struct remainder_step {
    struct system_call call;
    struct step_rule rule;
};

/* io_uring's struct io_uring_getevents_arg. */
struct ring_wait {
    uint64_t mask, sizes, timeout;
};

/* What the steps' arguments point at. */
struct remainder_data {
    struct timespec timeout;
    struct pollfd readiness;
    struct iovec part;
    struct msghdr messages[2];
    struct ring_wait ring;
};

/* A wait for readiness, the rest of one buffer, and the buffers after it. */
#define REMAINDER_MOST_STEPS 3

enum timeout_place {
    TIMEOUT_IN_DATA,
    TIMEOUT_IN_ARGUMENT, /* of the first step, in milliseconds */
    /* In the program's own memory, where the kernel has put the time that was left. */
    TIMEOUT_IN_TIMESPEC,
    TIMEOUT_IN_TIMEVAL,
};

struct remainder {
    size_t count; /* with none, the kernel's own way is right */
    struct remainder_step steps[REMAINDER_MOST_STEPS];
    struct remainder_data data;
    uint64_t deadline_ns; /* by monotonic_ns, or 0 */
    enum timeout_place timeout_place;
    uint64_t timeout_at; /* the argument's index, or the address */
};

struct interrupted_call {
    int tid;
    struct system_call call;
    int64_t result;
    struct sleep sleep;
    uint64_t data_at; /* where the thread will find the struct remainder_data */
    /* If it was in the remainder from an earlier stop: */
    uint64_t deadline_ns;
    bool was_in_remainder, has_progressed;
};

void remainder_find(const struct interrupted_call *interrupted, struct remainder *remainder);

/* Sets the timeout to what is now left of it. */
void remainder_update_timeout(int tid, struct remainder *remainder);
