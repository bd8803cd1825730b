// The program owns SIGSEGV and SIGTRAP: it repairs a fault and retries the faulting
// first instruction, runs its own int3, and leaves a handler through siglongjmp.
// build: gcc -O2 {src} -o {out}
// build: gcc -Os -falign-functions=1 {src} -o {out}
// calls: poke=100 peek=50 breakpoint=50 on_fault=150 on_trap=50 guarded=50 recovered=50
// nest: main>guarded>recovered
// never: on_fault>recovered
// never: peek>recovered
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#define KEEP __attribute__((noipa))

static char *page;
static sigjmp_buf landing;
static volatile int repairs, traps, escapes;

KEEP void poke(volatile char *p, char c)
{
    *p = c;
}
KEEP int peek(volatile int *p)
{
    return *p;
}
KEEP void breakpoint(void)
{
    asm volatile("int3");
}
KEEP void recovered(void)
{
    escapes++;
}
KEEP void on_trap(int number)
{
    traps += number == SIGTRAP;
}

KEEP void on_fault(int number, siginfo_t *info, void *context)
{
    if (info->si_addr != page)
        siglongjmp(landing, 1);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
    repairs++;
}

KEEP int guarded(void)
{
    if (!sigsetjmp(landing, 1))
        return peek((int *)(page + 4096)) + 1;
    recovered();
    return -1;
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, old;
    long sum = 0;
    page = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &action, &old);
    printf("defaults %d %d\n", old.sa_handler == SIG_DFL, signal(SIGTRAP, on_trap) == SIG_DFL);
    for (int i = 0; i < 100; i++) {
        poke(page, i);
        sum += *page;
        mprotect(page, 4096, PROT_NONE);
    }
    for (int i = 0; i < 50; i++) {
        breakpoint();
        sum += guarded();
    }
    sigaction(SIGSEGV, NULL, &old);
    printf("%ld %d %d %d %d\n", sum, repairs, traps, escapes, old.sa_sigaction == on_fault);
}
