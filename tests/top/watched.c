/* A program to watch. Its argument says how it behaves; it runs until it is ended. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile unsigned sink;

KEEP static void often(void)
{
    sink = sink * 3 + 1;
}

KEEP static void napping(void)
{
    usleep(5000);
    sink++;
}

/* The tests give it a hostile name. */
KEEP static void renamed(void)
{
    sink = sink * 5 + 2;
}

KEEP static void *short_lived(void *argument)
{
    often();
    return argument;
}

KEEP static void one_round(void)
{
    for (int i = 0; i < 20; i++)
        often();
    renamed();
    napping();
    sink++;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "stubborn") == 0)
        signal(SIGTERM, SIG_IGN);
    printf("%d\n", (int)getpid());
    fflush(stdout);
    while (strcmp(mode, "hot") == 0)
        for (int i = 0; i < 1000000; i++)
            often();
    while (strcmp(mode, "churning") == 0) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, short_lived, NULL) == 0)
            pthread_join(thread, NULL);
    }
    for (int round = 1;; round++) {
        one_round();
        if (strcmp(mode, "brief") == 0 && round == 7)
            return 3;
        if (strcmp(mode, "noisy") == 0)
            fprintf(stderr, "\033[2J\033[Hnoise %d %1000s\n", round, "");
    }
}
