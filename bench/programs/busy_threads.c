/* THREADS threads, each of which makes 3 * TURNS calls of two depths, none of them brief. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_THREADS 1024

static long turns;

__attribute__((noipa)) unsigned mix(unsigned x)
{
    do
        x = x * x + 7;
    while (x == 1);
    return x;
}

__attribute__((noipa)) unsigned step(unsigned x)
{
    return mix(mix(x) + 1) + 2;
}

static void *spin(void *result)
{
    unsigned x = 2;
    for (long i = 0; i < turns; i++)
        x = step(x);
    *(unsigned *)result = x;
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MOST_THREADS];
    static unsigned results[MOST_THREADS];
    long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS)
        return EXIT_FAILURE;
    turns = strtol(argv[2], NULL, 10);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, spin, &results[i]))
            return EXIT_FAILURE;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%u\n", results[0]);
}
