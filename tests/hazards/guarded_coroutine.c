// A coroutine's stack is cut out of the main thread's, and has a guard page just above it. Whatever
// looks at the stack when it switches must not read that far.
// build: gcc -O2 {src} -o {out}
// calls: yield_once=1
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#define KEEP __attribute__((noipa))

enum {
    PAGE = 4096,
    PAGES = 8
};

static ucontext_t outer, inner;

KEEP void yield_once(void)
{
    swapcontext(&inner, &outer);
    puts("resumed");
}

int main(void)
{
    _Alignas(PAGE) char stack[(PAGES + 1) * PAGE];
    char *guard = stack + (size_t)PAGES * PAGE;
    mprotect(guard, PAGE, PROT_NONE);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = guard - stack};
    inner.uc_link = &outer;
    makecontext(&inner, yield_once, 0);
    swapcontext(&outer, &inner);
    swapcontext(&outer, &inner);
    mprotect(guard, PAGE, PROT_READ | PROT_WRITE);
}
