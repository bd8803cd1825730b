// GCC moves unlikely paths into `name.cold` symbols that are entered by a jump with
// the frame live, and that either jump back or return on their own.
// build: gcc -O2 {src} -o {out} && nm {out} | grep -q 'rejoins\.cold'
// build: gcc -O2 -rdynamic -s {src} -o {out}
// calls: rejoins=1000 leaves=1000 rejoins.cold=0 leaves.cold=0 complain=300 usual=1800 after=1000
// calls: returns=1000 returns.cold=0
// nest: main>rejoins>complain
// nest: main>rejoins>usual
// nest: main>leaves>complain
// nest: main>after
// never: main>complain
// never: main>usual
// never: returns>after
#include <stdio.h>
#define KEEP __attribute__((noipa))

static volatile int sink;
KEEP __attribute__((cold)) int complain(int x)
{
    return sink += x;
}
KEEP int usual(int x)
{
    return x * 5 + 1;
}
KEEP void after(void)
{
    sink++;
}

KEEP int rejoins(int x)
{
    int bonus = 0;
    if (x % 10 == 0)
        bonus = complain(x) % 7 + sink % 3;
    return usual(x + bonus) + bonus;
}

KEEP int leaves(int x)
{
    if (x % 5 == 0)
        return complain(x) % 11 - x;
    return usual(x) ^ x;
}

// The same layout by hand, so that the fragment is sure to hold a ret.
asm(".pushsection .text\n.globl returns\n.type returns,@function\nreturns: .cfi_startproc;"
    "push %rbx; .cfi_def_cfa_offset 16; mov %edi, %ebx; test $3, %dil; jz returns.cold;"
    "lea 5(%rbx), %eax; pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
    ".size returns,.-returns\n.section .text.unlikely\n.type returns.cold,@function\n"
    "returns.cold: .cfi_startproc; .cfi_def_cfa_offset 16; imul $1001, %ebx, %eax; pop %rbx;"
    ".cfi_def_cfa_offset 8; ret; .cfi_endproc\n.size returns.cold,.-returns.cold\n.popsection");
int returns(int);

int main(void)
{
    long sum = 0;
    for (int i = 0; i < 1000; i++) {
        sum += rejoins(i);
        sum += leaves(i);
        sum += returns(i);
        after();
    }
    printf("%ld %d\n", sum, sink);
}
