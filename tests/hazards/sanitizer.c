// AddressSanitizer insists on loading first, reserves most of the address space,
// intercepts libc, and at exit attaches to its own process to look for leaks.
// build: gcc -O1 -pthread -fsanitize=address {src} -o {out}
// build: gcc -O2 -pthread -fsanitize=address,undefined -static-libasan {src} -o {out}
// calls: worker=2 fill=2000 checksum=2000
// nest: main>worker>fill>checksum
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KEEP __attribute__((noipa))

KEEP long checksum(const unsigned char *bytes, int count)
{
    long sum = 0;
    while (count--)
        sum += *bytes++;
    return sum;
}

KEEP long fill(int count)
{
    unsigned char local[64], *block = malloc(count);
    memset(local, count, sizeof local);
    memcpy(block, local, count);
    long sum = checksum(block, count);
    free(block);
    return sum;
}

KEEP void *worker(void *result)
{
    for (int i = 0; i < 1000; i++)
        *(long *)result += fill(i % 64 + 1);
    return NULL;
}

int main(void)
{
    long sums[2] = {0};
    pthread_t thread;
    pthread_create(&thread, NULL, worker, &sums[0]);
    worker(&sums[1]);
    pthread_join(thread, NULL);
    printf("%ld %ld\n", sums[0], sums[1]);
}
