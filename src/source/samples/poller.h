/* The sampler for where perf events are denied. Probes keep a word of each thread that says where
 * it is, and a thread of ours reads that. Nothing is signalled or stopped. */
#pragma once

#include <stdatomic.h>

#include "source/samples/ledger.h"
#include "target/thread_time.h"

struct poller;
struct polled_thread;

/* How fast to look: at most once in `least_ns`, and so that a thread whose processor we share gives
 * up no more than `cost` of its time. */
struct poll_pace {
    uint64_t least_ns;
    double cost;
};

/* NULL if no thread can be started. */
struct poller *poller_open(struct poll_pace pace);
/* It must watch no thread. */
void poller_close(struct poller *poller);

/* The rest is for one thread at a time. */

void poller_set_pace(struct poller *poller, struct poll_pace pace);

/* With `is_new`, all the time that the thread has had so far counts. */
struct polled_thread *poller_watch(struct poller *poller, int tid, const _Atomic uint64_t *where,
                                   bool is_new);

/* The poller sleeps while no thread works. This finds those that have begun again, so call it
 * often.
 */
void poller_check_idle(struct poller *poller);

struct poll_news {
    look_list looks;         /* settled */
    struct thread_time time; /* that the thread has added */
    uint64_t cycles;         /* up to here */
    uint64_t paused_ns;      /* more CPU time, for the system calls that the recorder had it make */
    uint64_t interrupted_ns; /* of `time`, what it took to be looked at */
};

/* Replaces `news`. False if there is none, which it tells at once. */
bool poller_take(struct poller *poller, struct polled_thread *thread, struct poll_news *news);
/* The same for the last time. Looks after `end_cycles` are dropped. */
void poller_forget(struct poller *poller, struct polled_thread *thread, uint64_t end_cycles,
                   struct poll_news *news);
