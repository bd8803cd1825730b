// One program linked every common way. Some have no dynamic loader, some another libc,
// and the stripped ones name only what they export.
// build: gcc -O2 -pthread -no-pie -fno-pie {src} -o {out}
// build: gcc -O2 -pthread -static {src} -o {out}
// build: gcc -O2 -pthread -static-pie {src} -o {out}
// build: gcc -O2 -pthread -rdynamic -s {src} -o {out}
// build: gcc -O2 -pthread -fno-asynchronous-unwind-tables {src} -o {out}
// build: gcc -O2 -pthread -Wl,-z,noseparate-code,-z,now {src} -o {out}
// calls: main=1 worker=2 fib=3946 order=9
// nest: main>worker>fib>fib
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#define KEEP __attribute__((noipa))

static __thread volatile int visits;

KEEP int fib(int n)
{
    int result = n < 2 ? n : fib(n - 1) + fib(n - 2);
    visits++;
    return result;
}

KEEP int order(const void *a, const void *b)
{
    return *(int *)a - *(int *)b;
}

KEEP void *worker(void *unused)
{
    int result = fib(15);
    printf("%d in %d calls\n", result, visits);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    int (*volatile compare)(const void *, const void *) = order, sum = 0;
    worker(NULL);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    for (int i = 0; i < 9; i++)
        sum += compare(&i, &(int){2});
    printf("%d\n", sum);
}
