// Handlers that look at where a fault was, skip the instruction, throw from it, or recover from an
// overflow of the stack. Each fault is at an instruction that a probe has to move.
// build: g++ -O2 -fnon-call-exceptions -Wl,-z,now {src} -o {out}
// build: g++ -O2 -fnon-call-exceptions -static {src} -o {out}
// calls: load=100 invalid=100 divide=100 peek=100 catcher=100 overflow=5 after=405
// nest: main>load>on_fault
// nest: main>catcher>after
// nest: main>overflow>after
// never: peek>after
// never: bottomless>after
// never: on_fault>after
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sys/resource.h>
#include <ucontext.h>
#define KEEP extern "C" __attribute__((noinline, noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

FN(load, "mov (%rdi), %eax; inc %eax; ret");
FN(invalid, "xor %eax, %eax; ud2; ret");
FN(divide, "cltd; idiv %edi; ret");
extern "C" int load(int *), invalid(), divide(int);

static enum {
    SKIP,
    THROW,
    ESCAPE
} plan;
static char *function;
static volatile long offsets, sink;
static sigjmp_buf landing;

KEEP void after()
{
    sink = sink + 1;
}
KEEP int peek(int *p)
{
    return *p;
}

KEEP void on_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    if (plan == THROW)
        throw number;
    if (plan == ESCAPE)
        siglongjmp(landing, 1);
    offsets = offsets * 7 + ((char *)registers[REG_RIP] - function);
    if (number != SIGSEGV)
        offsets = offsets + ((char *)info->si_addr - function);
    registers[REG_RAX] = 41;
    registers[REG_RIP] += 2;
}

KEEP int catcher()
{
    int caught = 0;
    try {
        sink = peek(nullptr);
    } catch (int number) {
        caught = number;
    }
    after();
    return caught;
}

KEEP long bottomless(long x)
{
    volatile char bulk[2000];
    bulk[0] = x;
    return x < 0 ? 0 : bottomless(x + 1) * 3 ^ bulk[0];
}

KEEP void overflow()
{
    if (!sigsetjmp(landing, 1))
        bottomless(0);
    after();
    sink = sink + 1;
}

int main()
{
    stack_t alternate = {malloc(1 << 16), 0, 1 << 16};
    struct sigaction action = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    sigaltstack(&alternate, nullptr);
    const int faults[] = {SIGSEGV, SIGILL, SIGFPE};
    for (int number : faults)
        sigaction(number, &action, nullptr);
    long sum = 0;
    for (int i = 0; i < 100; i++) {
        plan = SKIP;
        function = (char *)load, sum += load(nullptr), after();
        function = (char *)invalid, sum += invalid(), after();
        function = (char *)divide, sum += divide(0), after();
        plan = THROW;
        sum += catcher();
    }
    rlimit limit = {1 << 20, 1 << 20};
    setrlimit(RLIMIT_STACK, &limit);
    plan = ESCAPE;
    for (int i = 0; i < 5; i++)
        overflow();
    std::printf("%ld %lx %ld\n", sum, offsets, sink);
}
