// The program takes away what probes rely on: the GS register. It must run on, recorded or not.
// build: gcc -O2 -pthread -DTAKE='syscall(SYS_arch_prctl, ARCH_SET_GS, area)' {src} -o {out}
// build: gcc -O2 -pthread -DTAKE='syscall(SYS_arch_prctl, ARCH_SET_GS, 0)' -static {src} -o {out}
// build: gcc -O2 -pthread -DTAKE='({ asm volatile("wrgsbase %0" :: "r"(area)); 0; })' {src} -o {out}
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

static long area[64] = {-4096, 1, 2, 3};
static volatile long signals;

KEEP unsigned leaf(unsigned x)
{
    return x * 69069 + 1;
}
KEEP void on_signal(int number)
{
    signals += leaf(number);
}

KEEP void *work(void *x)
{
    for (int i = 0; i < 100000; i++)
        x = (void *)(long)leaf((long)x);
    return x;
}

int main(void)
{
    char line[128];
    long gs = -1;
    signal(SIGUSR1, on_signal);
    syscall(SYS_arch_prctl, ARCH_GET_GS, &gs);
    void *x = work(NULL);
    long result = TAKE;
    pthread_t thread;
    pthread_create(&thread, NULL, work, x);
    pthread_join(thread, &x);
    raise(SIGUSR1);
    x = work(x);
    int length =
        sprintf(line, "%ld %ld %p %ld %ld %ld\n", gs, result, x, signals, area[0], area[3]);
    syscall(SYS_exit, write(1, line, length) != length);
}
