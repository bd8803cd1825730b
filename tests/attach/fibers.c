/* Two coroutines take turns for a while, and three times one of them is slow. */
#include <ucontext.h>
#include <unistd.h>

#define TURNS 300

static ucontext_t home, contexts[2];
static char stacks[2][1 << 16];
static volatile int sink;

__attribute__((noipa)) static void slow(void)
{
    usleep(30000);
    sink++;
}

__attribute__((noipa)) static void yield(int self)
{
    swapcontext(&contexts[self], &home);
    sink++;
}

static void fiber(int self)
{
    for (int turn = 0;; turn++) {
        if (self && turn % 100 == 50)
            slow();
        yield(self);
    }
}

int main(void)
{
    for (int i = 0; i < 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        makecontext(&contexts[i], (void (*)(void))fiber, 1, i);
    }
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        swapcontext(&home, &contexts[turn % 2]);
        usleep(300);
    }
    return 0;
}
