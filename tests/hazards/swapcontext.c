// Coroutines on their own stacks return in an order that no single stack explains.
// With -DMIGRATE every round is resumed by a new thread.
// build: gcc -O2 -pthread {src} -o {out}
// build: gcc -O2 -pthread -DMIGRATE {src} -o {out}
// calls: round_robin=101 resume=303 body=3 step=300 yield=300 leaf=300 between=303
// nest: body>step>leaf
// nest: round_robin>between
// never: yield>leaf
// never: yield>between
// never: step>step
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#define KEEP __attribute__((noipa))

static ucontext_t scheduler, contexts[3];
static volatile unsigned long hash, switches;

KEEP void leaf(int x)
{
    hash = hash * 31 + x;
}
KEEP void between(void)
{
    hash ^= 1;
}
KEEP void yield(int id)
{
    swapcontext(&contexts[id], &scheduler);
    switches++;
}
KEEP void resume(int id)
{
    swapcontext(&scheduler, &contexts[id]);
    switches++;
}
KEEP void step(int id, int i)
{
    yield(id);
    leaf(id * 1000 + i);
    hash++;
}

KEEP void body(int id)
{
    for (int i = 0; i < 100; i++)
        step(id, i);
}

KEEP void *round_robin(void *unused)
{
    for (int id = 0; id < 3; id++) {
        resume(id);
        between();
    }
    return NULL;
}

int main(void)
{
    for (int id = 0; id < 3; id++) {
        getcontext(&contexts[id]);
        contexts[id].uc_stack = (stack_t){.ss_sp = malloc(32768), .ss_size = 32768};
        contexts[id].uc_link = &scheduler;
        makecontext(&contexts[id], (void (*)(void))body, 1, id);
    }
    for (int i = 0; i < 101; i++) {
#ifdef MIGRATE
        pthread_t thread;
        pthread_create(&thread, NULL, round_robin, NULL);
        pthread_join(thread, NULL);
#else
        round_robin(NULL);
#endif
    }
    printf("%lx %lu\n", hash, switches);
}
