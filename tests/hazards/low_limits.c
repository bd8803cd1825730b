// The program lowers its own limits, then starts a thread and allocates. A tracer can no
// longer open or grow files, and may not use up the address space the program counts on.
// build: gcc -O2 -pthread -DLIMIT=RLIMIT_AS -DVALUE='256 << 20' {src} -o {out}
// build: gcc -O2 -pthread -DLIMIT=RLIMIT_NOFILE -DVALUE=3 {src} -o {out}
// build: gcc -O2 -pthread -DLIMIT=RLIMIT_FSIZE -DVALUE=4096 {src} -o {out}
// calls: worker=2 leaf=1000000
// nest: main>worker>leaf
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#define KEEP __attribute__((noipa))

KEEP long leaf(long x)
{
    return x % 13;
}

KEEP void *worker(void *unused)
{
    long sum = 0;
    for (long i = 0; i < 500000; i++)
        sum += leaf(i);
    return (void *)sum;
}

int main(void)
{
    pthread_t thread;
    void *result = NULL;
    printf("limit set %d\n", !setrlimit(LIMIT, &(struct rlimit){VALUE, VALUE}));
    if (!pthread_create(&thread, NULL, worker, NULL))
        pthread_join(thread, &result);
    printf("%ld %ld\n", (long)result, (long)worker(NULL));
    void *block = mmap(NULL, 128 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("128 MiB available %d\n", block != MAP_FAILED);
}
