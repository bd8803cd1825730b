// A profiler of the program's own unwinds from timer signals, most of which land in probes. Nearly
// every sample must reach main; a few land where the agent fetches a chunk, and stop there.
// build: gcc -O2 -rdynamic {src} -o {out}
// calls: on_alarm=30
// nest: main>busy>leaf
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#define KEEP __attribute__((noipa))

static const struct itimerval soon = {.it_value = {.tv_usec = 100}};
static volatile int samples, whole;

KEEP unsigned leaf(unsigned x)
{
    return x * 69069 + 1;
}
KEEP unsigned busy(unsigned x)
{
    return leaf(leaf(x)) + 3;
}

KEEP void on_alarm(int number)
{
    void *frames[16];
    Dl_info info;
    for (int i = backtrace(frames, 16); i--;)
        whole += dladdr(frames[i], &info) && info.dli_sname && !strcmp(info.dli_sname, "main");
    if (++samples < 30)
        setitimer(ITIMER_VIRTUAL, &soon, NULL);
}

int main(void)
{
    void *first[1];
    backtrace(first, 1);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_VIRTUAL, &soon, NULL);
    for (unsigned x = 1; samples < 30;)
        x = busy(x);
    printf("most reached main: %d\n", whole > samples * 3 / 4);
}
