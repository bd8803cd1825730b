// Timer signals take the processor from a fiber at any instruction, stubs included. The handler
// swaps contexts, rewrites the one that it returns to (-DREWRITE), or makes the fiber call a
// function that yields (-DINJECT).
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -DREWRITE {src} -o {out}
// build: gcc -O2 -DINJECT {src} -o {out}
// calls: apples=1 pears=1 apple=1000000 pear=1000000 leaf=2000000
// nest: apples>apple>leaf
// nest: pears>pear>leaf
// never: apples>pear
// never: pears>apple
// never: leaf>leaf
// never: apple>pear
// never: pear>apple
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
#define STACK (1 << 17)

static ucontext_t contexts[2];
static volatile unsigned long results[2], current;

KEEP unsigned long leaf(unsigned long x)
{
    return x * 69069 + 1;
}
KEEP unsigned long apple(unsigned long x)
{
    return leaf(x) + 3;
}
KEEP unsigned long pear(unsigned long x)
{
    return leaf(x) ^ 5;
}

static inline void finish(int id, unsigned long x)
{
    results[id] = x | 1;
    while (id || !results[1]) {
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%lx %lx\n", results[0], results[1]);
    exit(0);
}

KEEP void apples(void)
{
    unsigned long x = 1;
    for (int i = 0; i < 1000000; i++)
        x = apple(x);
    finish(0, x);
}

KEEP void pears(void)
{
    unsigned long x = 2;
    for (int i = 0; i < 1000000; i++)
        x = pear(x);
    finish(1, x);
}

static inline void arm(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {.tv_usec = 200}}, NULL);
}

KEEP __attribute__((force_align_arg_pointer)) void yield(void)
{
    current ^= 1;
    swapcontext(&contexts[current ^ 1], &contexts[current]);
    arm();
}

void preempt(void);
asm(".pushsection .text\npreempt: pushf; push %rax; push %rcx; push %rdx; push %rsi; push %rdi;"
    "push %r8; push %r9; push %r10; push %r11; call yield; pop %r11; pop %r10; pop %r9; pop %r8;"
    "pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax; popf; ret $128\n.popsection");

KEEP void on_alarm(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
#if defined REWRITE
    greg_t *old = contexts[current].uc_mcontext.gregs,
           *next = contexts[current ^= 1].uc_mcontext.gregs;
    memcpy(old, registers, sizeof(gregset_t));
    if (!next[REG_CSGSFS])
        next[REG_CSGSFS] = registers[REG_CSGSFS] & 0xffff00000000ffff;
    memcpy(registers, next, sizeof(gregset_t));
    arm();
#elif defined INJECT
    registers[REG_RSP] -= 136;
    *(greg_t *)registers[REG_RSP] = registers[REG_RIP];
    registers[REG_RIP] = (greg_t)preempt;
#else
    yield();
#endif
}

KEEP void start_pears(void)
{
    arm();
    pears();
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO};
#ifdef INJECT
    sigaltstack(&(stack_t){.ss_sp = malloc(STACK), .ss_size = STACK}, NULL);
    action.sa_flags |= SA_ONSTACK;
#endif
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
    makecontext(&contexts[1], start_pears, 0);
    sigaction(SIGALRM, &action, NULL);
    arm();
    apples();
}
