/* Makes many calls, sleeps in one, and then makes a few. With an argument, it waits in between. */
#include <stdio.h>
#include <time.h>

#define KEEP __attribute__((noinline, optnone))
#define EARLY_CALLS 400000
#define LATE_CALLS 10

KEEP static void early(void)
{
}

KEEP static void late(void)
{
}

KEEP static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
}

KEEP static void work(int waits)
{
    for (int i = 0; i < EARLY_CALLS; i++)
        early();
    if (waits) {
        puts("waiting");
        fflush(stdout);
        getchar();
    }
    nap();
    for (int i = 0; i < LATE_CALLS; i++)
        late();
}

int main(int argc, __attribute__((unused)) char **argv)
{
    work(argc > 1);
}
