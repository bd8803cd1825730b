// A hand-written context switch, as in fiber libraries: a traced function is entered
// on one stack and executes its ret on another, and a fiber starts by being returned to.
// build: gcc -O2 {src} -o {out}
// build: gcc -O0 {src} -o {out}
// calls: switch_stack=2000 fiber=1 produce=1000 square=1000 next_value=1000 consume=1000
// nest: fiber>produce>square
// nest: main>consume
// never: produce>consume
// never: switch_stack>consume
// never: produce>produce
#include <stdio.h>
#include <stdlib.h>
#define KEEP __attribute__((noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

FN(switch_stack, "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
                 "mov %rsp, (%rdi); mov %rsi, %rsp;"
                 "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
void switch_stack(void **save, void *load);

static void *main_sp, *fiber_sp;
static volatile long value, total, resumed;

KEEP long square(long x)
{
    return x * x;
}
KEEP void consume(long x)
{
    total += x;
}
KEEP long next_value(void)
{
    switch_stack(&main_sp, fiber_sp);
    return value;
}

KEEP void produce(long i)
{
    value = square(i);
    switch_stack(&fiber_sp, main_sp);
    resumed++;
}

KEEP void fiber(void)
{
    for (long i = 0;; i++)
        produce(i);
}

int main(void)
{
    void **top = (void **)calloc(2048, sizeof *top) + 2048;
    top[-2] = fiber;
    fiber_sp = top - 8;
    for (int i = 0; i < 1000; i++)
        consume(next_value());
    printf("%ld %ld\n", total, resumed);
}
