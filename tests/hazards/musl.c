// musl has its own loader and thread layout, so code built for glibc cannot be loaded
// into these processes.
// requires: musl-gcc
// build: musl-gcc -O2 {src} -o {out}
// build: musl-gcc -O2 -static {src} -o {out}
// calls: main=1 worker=3 leaf=30000 early=1 late=1
// nest: main>worker>leaf
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

static __thread long total = 5;

KEEP void leaf(int i)
{
    total += i;
}
KEEP __attribute__((constructor)) void early(void)
{
    total++;
}
KEEP __attribute__((destructor)) void late(void)
{
    printf("late %ld\n", total);
}

KEEP void *worker(void *unused)
{
    for (int i = 0; i < 10000; i++)
        leaf(i);
    return (void *)total;
}

int main(void)
{
    pthread_t thread;
    void *result;
    int status;
    worker(NULL);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, &result);
    if (!fork())
        _exit((long)worker(NULL) % 100);
    wait(&status);
    printf("%ld %x\n", (long)result, status);
}
