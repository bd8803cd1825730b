/* As many threads as the argument says, each inside a call while all the others are alive. */
#include <pthread.h>
#include <stdlib.h>

#include "../../e2e/programs/keep.h"

#define STACK_BYTES (64 << 10)
#define CALLS 100

static pthread_barrier_t all_alive;

KEEP void leaf(void)
{
    WORK();
}

KEEP void *worker(void *argument)
{
    for (int i = 0; i < CALLS; i++) {
        if (i == CALLS / 2)
            pthread_barrier_wait(&all_alive);
        leaf();
    }
    return argument;
}

int main(int argc, char **argv)
{
    unsigned count = strtoul(argv[argc - 1], NULL, 10);
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_barrier_init(&all_alive, NULL, count);
    for (unsigned i = 0; i < count; i++)
        if (pthread_create(&threads[i], &attributes, worker, NULL))
            return 1;
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
