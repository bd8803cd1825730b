/* Calls in a constructor, in signal handlers, in a forked child and in destructors. Prints how many
 * leaves and signals there were. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sleds.h"

#define LEAST_SIGNALS 100
#define SIGNAL_MICROSECONDS 200

static volatile long signals;

TRACED void leaf(void)
{
}

TRACED void on_signal(int number)
{
    signals++;
}

TRACED __attribute__((constructor)) void construct(void)
{
}

TRACED __attribute__((destructor)) void destruct(void)
{
}

TRACED int main(void)
{
    long leaves = 0;
    signal(SIGALRM, on_signal);
    ualarm(SIGNAL_MICROSECONDS, SIGNAL_MICROSECONDS);
    for (; signals < LEAST_SIGNALS; leaves++)
        leaf();
    ualarm(0, 0);
    if (fork() == 0)
        exit(0);
    wait(NULL);
    printf("%ld %ld\n", leaves, signals);
    return 0;
}
