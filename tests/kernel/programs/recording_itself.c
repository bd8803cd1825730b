/* Starts its own recording while a thread is running already. Both then sleep in a zone. */
#include <fluoro.h>
#include <pthread.h>
#include <unistd.h>

#define NAP_US 100000

static pthread_barrier_t started;

static void *older_thread(void *unused)
{
    pthread_barrier_wait(&started);
    FLUORO_ZONE("older naps");
    usleep(NAP_US);
    return unused;
}

int main(void)
{
    pthread_t older;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&older, NULL, older_thread, NULL);
    if (fluoro_start(NULL))
        return 1;
    pthread_barrier_wait(&started);
    {
        FLUORO_ZONE("main naps");
        usleep(NAP_US);
    }
    pthread_join(older, NULL);
    return fluoro_stop() != 0;
}
