/* Four threads, each with a number of calls of its own: 100,000 times its rank. */
#include <pthread.h>

#include "keep.h"

enum {
    THREADS = 4,
    CALLS_PER_RANK = 100000
};

KEEP void step(void)
{
    WORK();
}

KEEP void *worker(void *rank)
{
    for (int i = 0; i < *(int *)rank * CALLS_PER_RANK; i++)
        step();
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    int ranks[THREADS] = {1, 2, 3, 4};
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, worker, &ranks[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
