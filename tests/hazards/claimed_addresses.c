// The program uses the free addresses around its image, where stubs go, while other threads make
// calls or sleep. It must get each range as it asks, and every call must still be counted.
// build: gcc -O2 -pthread -no-pie -fno-pie -DHOW=MAP_FIXED {src} -o {out}
// build: gcc -O2 -pthread -static -DHOW=MAP_FIXED_NOREPLACE {src} -o {out}
// build: gcc -O2 -pthread {src} -o {out}
// calls: leaf=600000 worker=2 sleeper=1
// nest: worker>leaf
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

#ifndef HOW
#define HOW 0
#endif
#define SIZE (2 << 20)

static pthread_barrier_t started, claimed;

KEEP long leaf(long x)
{
    return x % 13;
}

KEEP void *worker(void *unused)
{
    long sum = 0;
    pthread_barrier_wait(&started);
    for (long i = 0; i < 300000; i++) {
        sum += leaf(i);
        if (i % 3000 == 0)
            usleep(100);
    }
    return (void *)sum;
}

KEEP void *sleeper(void *unused)
{
    pthread_barrier_wait(&claimed);
    return unused;
}

static void say(const char *what, int result)
{
    printf("%s: %d\n", what, result ? errno : 0);
}

int main(void)
{
    char *below = (char *)(getauxval(AT_PHDR) & -4096) - SIZE;
    pthread_t threads[3];
    pthread_barrier_init(&started, NULL, 3);
    pthread_barrier_init(&claimed, NULL, 2);
    for (int i = 0; i < 3; i++)
        pthread_create(threads + i, NULL, i ? worker : sleeper, NULL);
    pthread_barrier_wait(&started);

    say("unmapped", munmap(below, SIZE));
    say("protected", mprotect(below + SIZE - 4096, 4096, PROT_NONE));
    say("discarded", madvise(below, SIZE, MADV_DONTNEED));
    char *got = mmap(below, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | HOW, -1, 0);
    say("mapped", got != below);
    memset(got, 0xcc, SIZE);

    pthread_barrier_wait(&claimed);
    for (int i = 0; i < 3; i++) {
        void *sum;
        pthread_join(threads[i], &sum);
        printf("%ld\n", (long)sum);
    }
}
