/* Calls that are too short to measure, one of which faults; and THREADS busy threads. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "keep.h"

enum {
    THREADS = 32,
    TURNS = 100000,
    PAGE = 4096,
};

static int *page;

KEEP int load(const volatile int *from)
{
    return *from + 1000;
}

KEEP void mend(int signal)
{
    // NOLINTNEXTLINE(bugprone-signal-handler): on Linux it is a bare system call
    mprotect(page, PAGE, signal ? PROT_READ : PROT_NONE);
    WORK();
}

KEEP int twice(void)
{
    return load(page) + load(page);
}

KEEP void *spin(void *unused)
{
    for (int i = 0; i < TURNS; i++)
        twice();
    return unused;
}

int main(int argc, char **argv)
{
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc > 1 && argv[1][0] == 'c')
        return twice() == 0;
    signal(SIGSEGV, mend);
    twice();
    pthread_t threads[THREADS];
    for (int i = 0; argc > 1 && i < THREADS; i++)
        pthread_create(&threads[i], NULL, spin, NULL);
    for (int i = 0; argc > 1 && i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
