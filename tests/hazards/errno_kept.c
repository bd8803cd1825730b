// errno is 0 when main starts and survives every entry and exit, including a
// thread's first call and the calls during which a buffer fills.
// build: gcc -O2 -pthread {src} -o {out}
// calls: sets=600000 gets_errno=600000 worker=3
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))

KEEP void sets(int value)
{
    errno = value;
}
KEEP int gets_errno(void)
{
    return errno;
}

KEEP void *worker(void *result)
{
    long wrong = errno != 0;
    for (int i = 0; i < 200000; i++) {
        sets(1000 + i);
        wrong += errno != 1000 + i;
        errno = -i;
        wrong += gets_errno() != -i;
    }
    *(long *)result = wrong;
    return NULL;
}

int main(void)
{
    int at_start = errno;
    long wrong[3];
    pthread_t threads[2];
    worker(&wrong[2]);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, worker, &wrong[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("at start %d, wrong %ld %ld %ld\n", at_start, wrong[0], wrong[1], wrong[2]);
}
