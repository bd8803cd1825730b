/* usage: sampled SCENE
 * Each scene works for a fixed CPU time, so that samples meet it however busy the machine is. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "keep.h"

#define WORK_NS 60000000
#define TURNS 100000
#define RESTING_THREADS 100

static volatile unsigned sink;
static unsigned numbers[4096];

static long ns_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* It is a loop in its user, so that the stack has no frame for it. */
#define FOR_A_WHILE                                                                                \
    for (long end = ns_of(CLOCK_THREAD_CPUTIME_ID) + WORK_NS; ns_of(CLOCK_THREAD_CPUTIME_ID) < end;)

static inline __attribute__((always_inline)) unsigned churn(unsigned value)
{
    for (int i = 0; i < TURNS; i++)
        value = value / (sink | 3) + 4000000000U; /* the hot line */
    return value;
}

KEEP void spins(void)
{
    FOR_A_WHILE
    sink = churn(sink);
}

/* Its frame is found by the frame pointer. */
KEEP void has_array(int size)
{
    volatile char *array = __builtin_alloca(size);
    spins();
    array[0] = 0;
}

KEEP int compare(const void *left, const void *right)
{
    return (int)(*(const unsigned *)left % 1009) - (int)(*(const unsigned *)right % 1009);
}

KEEP void sorts(void)
{
    FOR_A_WHILE
    {
        for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
            numbers[i] = i * 2654435761U;
        qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    }
}

KEEP void clears(void)
{
    static char bytes[1 << 18];
    void *(*volatile clear)(void *, int, size_t) = memset;
    FOR_A_WHILE
    for (int i = 0; i < 100; i++)
        clear(bytes, i, sizeof bytes);
}

KEEP void reads_clock(void)
{
    FOR_A_WHILE
    for (int i = 0; i < 10000; i++)
        sink += ns_of(CLOCK_MONOTONIC);
}

/* So short that all of it moves into its stub. */
KEEP unsigned long divides(unsigned long value, unsigned long by)
{
    __asm__("xor %%edx, %%edx\n div %1" : "+a"(value) : "r"(by) : "rdx");
    return value;
}

KEEP void calls_often(void)
{
    FOR_A_WHILE
    for (int i = 0; i < TURNS; i++)
        sink = divides(sink, 3);
}

KEEP unsigned long passes_on(unsigned long value)
{
    return divides(value, 3);
}

KEEP void jumps_often(void)
{
    FOR_A_WHILE
    for (int i = 0; i < TURNS; i++)
        sink = passes_on(sink);
}

/* Most of its work is the kernel's, and most of the rest is too hot to time. */
KEEP void reads_zeros(void)
{
    static char zeros[32768];
    int fd = open("/dev/zero", O_RDONLY);
    for (int round = 0; round < 10; round++) {
        FOR_A_WHILE
        for (int i = 0; i < TURNS; i++)
            sink = i % 32 ? divides(sink, 3) : read(fd, zeros, sizeof zeros);
    }
}

KEEP void handles(int signal)
{
    spins();
    sink += signal;
}

KEEP void raises(void)
{
    signal(SIGUSR1, handles);
    raise(SIGUSR1);
    sink++;
}

KEEP void *in_thread(void *unused)
{
    spins();
    return unused;
}

KEEP void in_child(void)
{
    spins();
    exit(0);
}

KEEP void has_family(char *program)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (!fork())
        in_child();
    wait(NULL);
    execl(program, program, "array", NULL);
}

KEEP void naps(void)
{
    usleep(3 * WORK_NS / 1000);
    sink++;
}

KEEP void *rests(void *barrier)
{
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier); /* for ever: the main thread comes only once */
    return NULL;
}

static void start_resting(void)
{
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, RESTING_THREADS + 1);
    for (int i = 0; i < RESTING_THREADS; i++)
        pthread_create(&(pthread_t){0}, NULL, rests, &barrier);
    pthread_barrier_wait(&barrier);
}

KEEP void serves(void)
{
    for (char line[8]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);)
        has_array(100);
}

int main(int count, char **words)
{
    const char *scene = count > 1 ? words[1] : "";
    if (strstr(scene, "nap"))
        naps();
    if (strstr(scene, "array"))
        has_array(100 * count);
    if (strstr(scene, "sort"))
        sorts();
    if (strstr(scene, "clear"))
        clears();
    if (strstr(scene, "clock"))
        reads_clock();
    if (strstr(scene, "calls"))
        calls_often();
    if (strstr(scene, "jumps"))
        jumps_often();
    if (strstr(scene, "zeros"))
        reads_zeros();
    if (strstr(scene, "signal"))
        raises();
    if (strstr(scene, "family"))
        has_family(words[0]);
    if (strstr(scene, "rest"))
        start_resting();
    if (strstr(scene, "serve"))
        serves();
    return 0;
}
