#include "target/thread_time.h"

#include <fcntl.h>

#include "sys/clock.h"
#include "target/linux/proc.h"

/* The fields of use end well within this. */
#define TEXT_SIZE 512
/* Places after the name in `stat`. */
#define USER_TICKS_PLACE 12
#define SYSTEM_TICKS_PLACE 13

static bool read_again(int tid, const char *name, int *fd, char text[TEXT_SIZE])
{
    if (*fd < 0) {
        auto_free char *own = string_format("task/%d/%s", tid, name);
        *fd = proc_open(tid, own, O_RDONLY);
    }
    ssize_t size = *fd < 0 ? 0 : pread(*fd, text, TEXT_SIZE - 1, 0);
    text[MAX(size, 0)] = 0;
    return size > 0;
}

bool thread_timer_read(struct thread_timer *timer, struct thread_time *time)
{
    char text[TEXT_SIZE], *rest;
    if (read_again(timer->tid, "schedstat", &timer->times_fd, text)) {
        time->cpu_ns = strtoull(text, &rest, 10);
        time->queued_ns = strtoull(rest, NULL, 10);
        if (time->cpu_ns)
            return true;
    }
    /* A kernel that keeps no such statistics gives hundredths of a second. */
    if (!read_again(timer->tid, "stat", &timer->state_fd, text))
        return false;
    uint64_t ticks = stat_number(text, USER_TICKS_PLACE) + stat_number(text, SYSTEM_TICKS_PLACE);
    *time = (struct thread_time){.cpu_ns = ticks * (SECOND_NS / sysconf(_SC_CLK_TCK))};
    return true;
}

bool thread_timer_is_runnable(struct thread_timer *timer)
{
    char text[TEXT_SIZE];
    return read_again(timer->tid, "stat", &timer->state_fd, text) && stat_state(text) == 'R';
}

void thread_timer_close(struct thread_timer *timer)
{
    close_indirect(&timer->times_fd);
    close_indirect(&timer->state_fd);
    *timer = THREAD_TIMER(timer->tid);
}

uint64_t thread_cpu_ns(int tid)
{
    struct thread_timer timer = THREAD_TIMER(tid);
    struct thread_time time = {0};
    thread_timer_read(&timer, &time);
    thread_timer_close(&timer);
    return time.cpu_ns;
}
