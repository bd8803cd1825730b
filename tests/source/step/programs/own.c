/* Threads that step themselves. Prints what each call gave. */
#include <fluoro.h>
#include <pthread.h>
#include <stdio.h>

static volatile long sink;

__attribute__((noipa)) static void counted(long n)
{
    sink = n;
}

__attribute__((noipa)) static void hooked(void)
{
    counted(0);
    counted(0);
    sink = 1;
}

static void *work(void *result)
{
    counted(0);
    *(int *)result = fluoro_step_begin();
    for (long i = 0; i < 5; i++) {
        FLUORO_ZONE("zone");
        counted(i);
    }
    *(int *)result |= fluoro_step_end();
    counted(0);
    return NULL;
}

int main(void)
{
    int results[2];
    pthread_t thread;
    printf("early %d\n", fluoro_step_end());
    fluoro_start(NULL);
    pthread_create(&thread, NULL, work, &results[0]);
    work(&results[1]);
    pthread_join(thread, NULL);
    printf("threads %d %d\n", results[0], results[1]);

    fluoro_install_at((void *)hooked, NULL);
    fluoro_step_begin();
    int twice = fluoro_step_begin();
    hooked();
    int stopped = fluoro_stop();
    printf("twice %d, stopped %d\n", twice, stopped);
    return 0;
}
