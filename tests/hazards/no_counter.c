// A thread gives up the cycle counter, by itself or through strict seccomp, while another is busy
// in probes. A static program may even exec without it. Every call still counts.
// build: gcc -O2 -pthread -DTAKE='prctl(PR_SET_TSC, PR_TSC_SIGSEGV)' {src} -o {out}
// build: gcc -O2 -pthread -DTAKE='prctl(PR_SET_SECCOMP, 1)' {src} -o {out}
// build: gcc -O2 -pthread -DTAKE='syscall(SYS_seccomp, 0, 0, 0)' {src} -o {out}
// build: musl-gcc -O2 -static -DEXECS {src} -o {out}
// calls: work=3 leaf=600000
// nest: confined>work>leaf
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
#ifndef TAKE
#define TAKE prctl(PR_SET_TSC, PR_TSC_SIGSEGV)
#endif

static volatile unsigned results[3];

KEEP unsigned leaf(unsigned x)
{
    return x * 69069 + 1;
}

KEEP void work(int index)
{
    unsigned x = index;
    for (int i = 0; i < 200000; i++)
        x = leaf(x);
    results[index] = x;
}

KEEP void *confined(void *unused)
{
    results[0] = TAKE;
    work(1);
#ifndef EXECS
    syscall(SYS_exit, 0); /* strict mode allows nothing else that ends a thread */
#endif
    return unused;
}

int main(int argc, char **argv)
{
#ifdef EXECS
    if (argc == 1 && !TAKE)
        execl(argv[0], argv[0], "again", NULL);
#endif
    pthread_t thread;
    pthread_create(&thread, NULL, confined, NULL);
    work(2);
    pthread_join(thread, NULL);
    unsigned taken = results[0];
    work(0);
    printf("%u %u %u %u\n", taken, results[0], results[1], results[2]);
}
