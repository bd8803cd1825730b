// pthread_exit and pthread_cancel unwind a thread by force, running destructors on the
// way. No frame of the thread ever reaches its ret, yet its calls must be recorded.
// build: g++ -O2 -pthread {src} -o {out}
// build: g++ -O0 -pthread -static {src} -o {out}
// calls: thread_main=40 holder=40 quits=20 waits=20 release=40 leaf=4000
// nest: thread_main>holder>release
// never: quits>release
// never: waits>release
// never: holder>thread_main
#include <atomic>
#include <cstdio>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#define KEEP extern "C" __attribute__((noinline, noipa))

static std::atomic<long> total, released;
static sem_t ready;

KEEP void leaf(int x)
{
    total += x;
}
KEEP void release() noexcept
{
    released++;
}
KEEP void quits(long id)
{
    pthread_exit((void *)(id + 100));
}
KEEP void waits()
{
    for (sem_post(&ready);;)
        pause();
}

struct Guard {
    __attribute__((always_inline)) ~Guard()
    {
        release();
    }
};

KEEP void holder(long id)
{
    Guard guard;
    for (int i = 0; i < 100; i++)
        leaf(i);
    if (id % 2)
        waits();
    else
        quits(id);
}

KEEP void *thread_main(void *id)
{
    holder((long)id);
    return nullptr;
}

int main()
{
    long results = 0, cancelled = 0;
    sem_init(&ready, 0, 0);
    for (long id = 0; id < 40; id++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, nullptr, thread_main, (void *)id);
        if (id % 2) {
            sem_wait(&ready);
            pthread_cancel(thread);
        }
        pthread_join(thread, &result);
        if (result == PTHREAD_CANCELED)
            cancelled++;
        else
            results += (long)result;
    }
    std::printf("%ld %ld %ld %ld\n", total.load(), released.load(), results, cancelled);
}
