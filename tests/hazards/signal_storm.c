// Timer signals land at arbitrary instructions, stubs included, and the handler calls
// the same traced function. It re-arms the timer itself, so the counts are fixed.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -static {src} -o {out}
// calls: on_alarm=3000 busy=1000000 mix=1009000
// nest: on_alarm>mix
// nest: main>busy>mix
// never: busy>busy
// never: on_alarm>busy
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#define KEEP __attribute__((noipa))

static const struct itimerval soon = {.it_value = {.tv_usec = 25}};
static volatile unsigned long alarms, in_handler;

KEEP unsigned long mix(unsigned long x)
{
    return (x ^ x >> 29) * 0x9e3779b97f4a7c15 + 1;
}
KEEP unsigned long busy(unsigned long x)
{
    return mix(x) + 3;
}

KEEP void on_alarm(int number)
{
    in_handler = mix(mix(mix(in_handler)));
    if (++alarms < 3000)
        setitimer(ITIMER_REAL, &soon, NULL);
}

int main(void)
{
    unsigned long x = 1;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &soon, NULL);
    for (int i = 0; i < 1000000; i++)
        x = busy(x);
    while (alarms < 3000) {
    }
    printf("%lx %lx\n", x, in_handler);
}
