/* A test program is a table of scenarios, and its first argument names the one to run. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fluoro.h"

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

#define CHECK(condition) check(condition, #condition, __LINE__)
#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: not so: %s; last error: %s\n", line, text, fluoro_last_error());
    _exit(1);
}

static inline bool last_error_says(const char *text)
{
    return strstr(fluoro_last_error(), text);
}

static inline void start_to(const char *output)
{
    CHECK(!fluoro_start(
        &(struct fluoro_options){.size = sizeof(struct fluoro_options), .output = output}));
}

static inline void wait_for_success(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* 0 stops it. */
static inline void alarm_every(int microseconds, void (*handler)(int))
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline int run_scenario(const struct scenario *scenarios, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(scenarios[i].name, name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
