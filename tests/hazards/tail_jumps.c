// Exits that are jumps: direct, conditional, through a register, through memory,
// and through the PLT or GOT into an untraced library.
// requires: clang
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -fno-plt {src} -o {out}
// build: clang -w -Os {src} -o {out}
// calls: driver=1 direct=100 maybe=100 by_register=100 by_memory=100 into_libc=100
// calls: target=350 not_taken=50 after=100 ping=501 pong=500
// nest: main>driver>direct>target
// nest: driver>maybe>target
// nest: driver>by_register>target
// nest: driver>by_memory>target
// nest: driver>maybe>not_taken
// nest: main>driver>after
// nest: main>ping>pong
// never: driver>target
// never: target>maybe
// never: into_libc>after
// never: ping>pong>ping>pong
#include <stdio.h>
#include <stdlib.h>
#define KEEP __attribute__((noinline, noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

static volatile int sink;
KEEP int target(int x)
{
    return x * 3 + sink;
}
KEEP int not_taken(int x)
{
    return x - sink;
}
KEEP void after(void)
{
    sink++;
}
int (*slot)(int) = target;

FN(maybe, "test $1, %dil; jnz target; push %rax; .cfi_adjust_cfa_offset 8;"
          "call not_taken; pop %rcx; .cfi_adjust_cfa_offset -8; ret");
int maybe(int), pong(int);

KEEP int direct(int x)
{
    return target(x + 1);
}
KEEP int by_register(int x, int (*f)(int))
{
    return f(x);
}
KEEP int by_memory(int x)
{
    return slot(x);
}
KEEP long into_libc(const char *text)
{
    return strtol(text, NULL, 16);
}
KEEP int ping(int n)
{
    return n ? pong(n - 1) : sink;
}
KEEP int pong(int n)
{
    return n ? ping(n - 1) : -sink;
}

KEEP long driver(void)
{
    long sum = 0;
    for (int i = 0; i < 100; i++) {
        sum += direct(i) + maybe(i) + by_register(i, slot) + by_memory(i);
        sum += into_libc("7f");
        after();
    }
    return sum;
}

int main(void)
{
    long sum = driver();
    printf("%ld %d\n", sum, ping(1000));
}
