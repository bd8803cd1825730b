// Jump tables and computed goto whose targets lie just before, on and just after
// a ret. No direct branch names them, and an indirect jump here is not a tail call.
// requires: clang
// build: gcc -O2 {src} -o {out}
// build: gcc -Os -no-pie -fno-pie {src} -o {out}
// build: clang -w -Os {src} -o {out}
// calls: dense=800 threaded=400 by_hand=400 leaf=100
// nest: main>dense>leaf
// never: main>leaf
#include <stdio.h>
#define KEEP __attribute__((noinline, noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

FN(by_hand, "mov %esi, %eax; lea 9f(%rip), %rdx; movslq (%rdx,%rdi,4), %rcx; add %rdx, %rcx;"
            "jmp *%rcx; 1: inc %eax; 2: ret; 3: neg %eax; ret; 4: ret;"
            ".pushsection .rodata; .balign 4; 9: .long 1b-9b, 2b-9b, 3b-9b, 4b-9b; .popsection");
int by_hand(long which, int x);

static volatile int three = 3;
KEEP int leaf(int x)
{
    return x * three;
}

KEEP int dense(unsigned op, int a, int b)
{
    switch (op) {
    case 0:
        return a + b;
    case 1:
        return a - b;
    case 2:
        return a * b;
    case 3:
        return a ^ b;
    case 4:
        return leaf(a) + 1;
    case 5:
        return a;
    case 6:
        return ~b;
    case 7:
        return a | b;
    }
    return 0;
}

KEEP int threaded(unsigned op, int x)
{
    static void *const labels[] = {&&same, &&twice, &&minus, &&none};
    goto *labels[op];
same:
    return x;
twice:
    return x + x;
minus:
    return -x;
none:
    return 0;
}

int main(void)
{
    long sum = 0;
    for (int i = 0; i < 800; i++)
        sum += dense(i % 8, i, 11);
    for (int i = 0; i < 400; i++)
        sum += threaded(i % 4, i) * 3 + by_hand(i % 4, i);
    printf("%ld\n", sum);
}
