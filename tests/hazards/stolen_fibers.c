// Three threads take fibers from one queue, so a fiber is resumed on another thread microseconds
// after it was left. With -DCARVED the fibers' stacks lie in main's frame.
// build: gcc -O2 -pthread {src} -o {out}
// build: gcc -O0 -pthread -DCARVED {src} -o {out}
// calls: odd_body=4 even_body=4 odd_step=20000 even_step=20000 leaf=40000 worker=3
// nest: odd_body>odd_step>leaf
// nest: even_body>even_step>leaf
// never: odd_body>even_step
// never: even_body>odd_step
// never: worker>leaf
// never: yield>leaf
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#define KEEP __attribute__((noipa))
enum {
    FIBERS = 8,
    STACK = 32768
};

static struct fiber {
    ucontext_t context, *scheduler;
    volatile int taken;
    volatile int done;
    unsigned long sum;
} fibers[FIBERS];
static _Atomic int finished;

KEEP void leaf(struct fiber *f, int i)
{
    f->sum = f->sum * 31 + i;
}
KEEP void yield(struct fiber *f)
{
    swapcontext(&f->context, f->scheduler);
    f->sum++;
}
KEEP void odd_step(struct fiber *f, int i)
{
    yield(f);
    leaf(f, i);
    f->sum++;
}
KEEP void even_step(struct fiber *f, int i)
{
    yield(f);
    leaf(f, -i);
    f->sum++;
}

KEEP void odd_body(int id)
{
    for (int i = 0; i < 5000; i++)
        odd_step(&fibers[id], i);
    fibers[id].done = 1;
    setcontext(fibers[id].scheduler);
}

KEEP void even_body(int id)
{
    for (int i = 0; i < 5000; i++)
        even_step(&fibers[id], i);
    fibers[id].done = 1;
    setcontext(fibers[id].scheduler);
}

KEEP void *worker(void *unused)
{
    static __thread ucontext_t here;
    for (int id = 0; finished < FIBERS; id = (id + 1) % FIBERS) {
        struct fiber *f = &fibers[id];
        if (__atomic_exchange_n(&f->taken, 1, __ATOMIC_SEQ_CST))
            continue;
        f->scheduler = &here;
        swapcontext(&here, &f->context);
        if (f->done)
            finished++;
        else
            f->taken = 0;
    }
    return NULL;
}

int main(void)
{
#ifdef CARVED
    char stacks[FIBERS * STACK];
#else
    char *stacks = malloc(FIBERS * STACK);
#endif
    pthread_t threads[2];
    for (int id = 0; id < FIBERS; id++) {
        getcontext(&fibers[id].context);
        fibers[id].context.uc_stack = (stack_t){.ss_sp = stacks + id * STACK, .ss_size = STACK};
        makecontext(&fibers[id].context, (void (*)(void))(id % 2 ? odd_body : even_body), 1, id);
    }
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    worker(NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    for (int id = 0; id < FIBERS; id++)
        printf("%lx\n", fibers[id].sum);
}
