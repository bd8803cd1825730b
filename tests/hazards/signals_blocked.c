// With every signal blocked or ignored, a tracer cannot fall back on traps or guard
// pages, even for functions too small for a jump; nor may it leave a signal pending.
// build: gcc -Os -falign-functions=1 -pthread {src} -o {out}
// build: gcc -Os -falign-functions=1 -pthread -static {src} -o {out}
// calls: nothing=200000 same=200000 zero=200000 worker=2
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

KEEP void nothing(void)
{
}
KEEP int same(int x)
{
    return x;
}
KEEP int zero(void)
{
    return 0;
}

KEEP void *worker(void *unused)
{
    unsigned long mask = 0, pending = 0;
    long sum = 0;
    for (int i = 0; i < 100000; i++) {
        nothing();
        sum += same(i) + zero();
    }
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, 8);
    syscall(SYS_rt_sigpending, &pending, 8);
    printf("%ld mask %lx pending %lx\n", sum, mask, pending);
    return NULL;
}

int main(void)
{
    unsigned long all = -1;
    pthread_t thread;
    signal(SIGTRAP, SIG_IGN);
    signal(SIGILL, SIG_IGN);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8);
    worker(NULL);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
}
