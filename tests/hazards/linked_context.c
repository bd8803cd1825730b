// A coroutine that ends goes on at its uc_link, through setcontext.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -static {src} -o {out}
// calls: body=1 afterwards=1
// nest: main>afterwards
#include <stdio.h>
#include <ucontext.h>

static ucontext_t home, coroutine;
static char stack[1 << 16];

static void body(void)
{
    swapcontext(&coroutine, &home);
    puts("resumed");
}

__attribute__((noipa)) static int afterwards(void)
{
    return puts("back") < 0;
}

int main(void)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &home;
    makecontext(&coroutine, body, 0);
    swapcontext(&home, &coroutine);
    swapcontext(&home, &coroutine);
    return afterwards() * 2;
}
