/* Calls of every kind that `llvm-xray account` can count, on three threads. */
#include <pthread.h>
#include <stdio.h>

#include "sleds.h"

TRACED long leaf(long x)
{
    OPAQUE(x);
    return x + 1;
}

TRACED long forward(long x)
{
    __attribute__((musttail)) return leaf(x * 2);
}

LOGGED long logged(long x)
{
    return leaf(x) + 1;
}

TRACED long recurse(long n)
{
    if (n < 2)
        return n;
    long sum = recurse(n - 1) + recurse(n - 2);
    OPAQUE(sum);
    return sum;
}

/* Shorter than a jump, but for its sleds. */
TRACED void empty(void)
{
    __asm__ volatile("");
}

TRACED void *work(void *turns)
{
    long sum = recurse(10);
    for (long i = 0; i < (long)turns; i++)
        sum += forward(i) + logged(i);
    empty();
    return (void *)sum;
}

TRACED int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, (void *)1000);
    long sum = (long)work((void *)7);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", sum);
    return 0;
}
