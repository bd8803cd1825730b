// 150,000 live frames on the main stack and 1,000,000 on a thread's: no fixed depth
// limit will do, and tracing may not make frames larger.
// build: gcc -O2 -pthread {src} -o {out}
// calls: even=575001 odd=575000 bottom=2 thread_main=1
#include <pthread.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))

static volatile unsigned long sink;
void odd(long);

KEEP void bottom(void)
{
    sink++;
}

KEEP void even(long depth)
{
    if (depth)
        odd(depth - 1);
    else
        bottom();
    sink = sink * 3 + depth;
}

KEEP void odd(long depth)
{
    if (depth)
        even(depth - 1);
    else
        bottom();
    sink ^= depth;
}

KEEP void *thread_main(void *unused)
{
    even(1000000);
    return NULL;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    even(149999);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 36 << 20);
    pthread_create(&thread, &attributes, thread_main, NULL);
    pthread_join(thread, NULL);
    printf("%lx\n", sink);
}
