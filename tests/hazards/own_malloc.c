// The program replaces malloc with a locked, traced allocator that counts its callers.
// A tracer that allocates through it recurses, deadlocks or shows up in the count.
// build: gcc -O2 -fno-builtin -pthread {src} -o {out}
// calls: worker=3 build_list=3 tally=60000
// nest: worker>build_list>malloc>carve>tally
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#define KEEP __attribute__((noipa))

static char arena[64 << 20] __attribute__((aligned(16)));
static size_t used, requests, node_bytes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int building;

KEEP void tally(size_t size)
{
    node_bytes += size;
}

KEEP void *carve(size_t size)
{
    size_t *block = (size_t *)(arena + used) + 2;
    if (size > sizeof arena - used - 32)
        return NULL;
    if (building)
        tally(size);
    used += (size + 31) & ~15ul;
    requests++;
    block[-1] = size;
    return block;
}

KEEP void *malloc(size_t size)
{
    pthread_mutex_lock(&lock);
    void *block = carve(size);
    pthread_mutex_unlock(&lock);
    return block;
}

KEEP void free(void *block)
{
}
KEEP void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

KEEP void *realloc(void *old, size_t size)
{
    void *block = malloc(size);
    size_t had = old ? ((size_t *)old)[-1] : 0;
    return block && old ? memcpy(block, old, had < size ? had : size) : block;
}

KEEP void build_list(void)
{
    for (int i = 0; i < 20000; i++)
        free(malloc(i % 64 + 1));
}
KEEP void *worker(void *unused)
{
    building = 1;
    build_list();
    building = 0;
    return NULL;
}

int main(void)
{
    size_t before = requests;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    worker(NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%zu bytes, %zu requests\n", node_bytes, requests - before);
}
