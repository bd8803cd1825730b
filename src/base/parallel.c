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

void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context)
{
    cpu_set_t allowed;
    size_t processors = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
    size_t workers = MIN(MIN(processors, count), MOST_WORKERS);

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
