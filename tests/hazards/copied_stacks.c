// All coroutines run at one address, and the scheduler copies their frames out and back in, in no
// fixed order. They stop at the very same stack pointer. With -DJUMP they switch by longjmp, and
// run on the scheduler's own stack.
// build: gcc -O2 {src} -o {out}
// build: gcc -O0 {src} -o {out}
// build: gcc -O1 -U_FORTIFY_SOURCE -DJUMP {src} -o {out}
// calls: apples=2 pears=2 apple=400 pear=400 yield=800 between=804
// nest: apples>apple
// nest: pears>pear
// nest: main>between
// never: apples>pear
// never: pears>apple
// never: yield>between
// never: yield>apple
// never: resume>apple
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#define KEEP __attribute__((noipa))
enum {
    COUNT = 4,
    STACK = 16384
};

static struct coroutine {
    ucontext_t context;
    jmp_buf place;
    char copy[STACK];
    int started, done;
} all[COUNT], *current;
static ucontext_t scheduler;
static jmp_buf scheduler_place;
static char own_stack[STACK] __attribute__((aligned(16))), *stack = own_stack;
static volatile unsigned long hash;

KEEP void apple(int i)
{
    hash = hash * 31 + i;
}
KEEP void pear(int i)
{
    hash = hash * 37 - i;
}
KEEP void between(void)
{
    hash ^= 1;
}

KEEP void yield(void)
{
#ifdef JUMP
    if (!_setjmp(current->place)) {
        memcpy(current->copy, stack, STACK);
        _longjmp(scheduler_place, 1);
    }
#else
    swapcontext(&current->context, &scheduler);
#endif
    hash++;
}

KEEP void apples(void)
{
    for (int i = 0; i < 200; i++) {
        yield();
        apple(i);
    }
    current->done = 1;
}

KEEP void pears(void)
{
    for (int i = 0; i < 200; i++) {
        yield();
        pear(i);
    }
    current->done = 1;
}

KEEP void start(void (*body)(void))
{
    volatile char *gap = __builtin_alloca(2048);
    gap[0] = 0;
    body();
    _longjmp(scheduler_place, 1);
}

KEEP void resume(int id)
{
    void (*body)(void) = id % 2 ? pears : apples;
    current = &all[id];
#ifdef JUMP
    stack = (char *)__builtin_frame_address(0) - 1024 - STACK;
    if (_setjmp(scheduler_place))
        return;
    if (!current->started++)
        start(body);
    memcpy(stack, current->copy, STACK);
    _longjmp(current->place, 1);
#else
    memcpy(stack, current->copy, STACK);
    if (!current->started++) {
        getcontext(&current->context);
        current->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
        current->context.uc_link = &scheduler;
        makecontext(&current->context, body, 0);
    }
    swapcontext(&scheduler, &current->context);
    memcpy(current->copy, stack, STACK);
#endif
}

int main(void)
{
    for (unsigned left = COUNT, dice = 1; left;) {
        int id = (dice = dice * 1103515245 + 12345) >> 16 & (COUNT - 1);
        if (all[id].done)
            continue;
        resume(id);
        between();
        left -= all[id].done;
    }
    printf("%lx\n", hash);
}
