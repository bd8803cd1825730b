// Thousands of short threads on the smallest stack allowed, half of it in use. Per-thread
// state must be cheap, recycled, and not carved out of the thread's stack.
// build: gcc -O2 -pthread -Wl,-z,now {src} -o {out}
// calls: thread_main=5000 hungry=5000 leaf=50000
// nest: thread_main>hungry>leaf
// never: hungry>thread_main
// never: thread_main>thread_main
#include <pthread.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))

KEEP long leaf(long x)
{
    return x * x % 1009;
}

KEEP long hungry(long id)
{
    volatile char bulk[8192];
    long sum = 0;
    for (int i = 0; i < 8192; i += 512)
        bulk[i] = id & 63;
    for (int i = 0; i < 10; i++)
        sum += leaf(id + i);
    return sum + bulk[512];
}

KEEP void *thread_main(void *id)
{
    return (void *)(hungry((long)id) + 1);
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t threads[50];
    long sum = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 16384);
    for (long batch = 0; batch < 100; batch++) {
        for (long i = 0; i < 50; i++)
            if (pthread_create(&threads[i], &attributes, thread_main, (void *)(batch * 50 + i))) {
                puts("cannot create a thread");
                return 1;
            }
        for (int i = 0; i < 50; i++) {
            void *result;
            pthread_join(threads[i], &result);
            sum += (long)result;
        }
    }
    printf("%ld\n", sum);
}
