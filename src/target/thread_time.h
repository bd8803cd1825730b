/* How much a thread of another process has run. A port supplies all of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start with THREAD_TIMER(tid). It keeps descriptors until it is closed, and can be used again. */
struct thread_timer {
    int tid, times_fd, state_fd;
};

#define THREAD_TIMER(tid) ((struct thread_timer){tid, -1, -1})

struct thread_time {
    uint64_t cpu_ns, queued_ns;
};

/* The system brings these up to date whenever the thread leaves a processor, and every few
 * milliseconds while it runs. False if it is gone. */
bool thread_timer_read(struct thread_timer *timer, struct thread_time *time);
/* Whether it runs, or waits for nothing but a processor. */
bool thread_timer_is_runnable(struct thread_timer *timer);
void thread_timer_close(struct thread_timer *timer);

/* One reading, or 0. */
uint64_t thread_cpu_ns(int tid);
