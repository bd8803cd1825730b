#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/memory.h"

/* Beyond this, the serial parts of our jobs take most of the time. */
#define MOST_WORKERS 16

struct work {
    void (*job)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void *work_until_done(void *argument)
{
    struct work *work = argument;
    for (size_t index; (index = work->next++) < work->count;)
        work->job(work->context, index);
    return NULL;
}

size_t parallel_workers(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1
                                                          : MIN(CPU_COUNT(&allowed), MOST_WORKERS);
}

void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context)
{
    size_t workers = count > 1 ? MIN(parallel_workers(), count) : 1;

    struct work work = {.job = job, .context = context, .count = count};
    pthread_t helpers[MOST_WORKERS];
    size_t started = 0;
    while (started + 1 < workers &&
           !pthread_create(&helpers[started], NULL, work_until_done, &work))
        started++;
    work_until_done(&work);
    while (started)
        pthread_join(helpers[--started], NULL);
}
