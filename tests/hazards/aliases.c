// Several symbols name one address, one symbol has no size, and two static functions share
// a name. Each body is patched once, counted once, and keeps its address.
// build: gcc -O2 -c -DOTHER {src} -o other.o && gcc -O2 {src} other.o -o {out}
// calls: real|strong|weakly=600 unsized=50 twin=30 other=10
#include <stdio.h>
#define KEEP __attribute__((noipa))

#ifdef OTHER
static KEEP int twin(int x)
{
    return x * 1000;
}
KEEP int other(int x)
{
    return twin(x) + 1;
}
#else
static KEEP int twin(int x)
{
    return x - 4;
}
KEEP int real(int x)
{
    return x * x + 1;
}
int strong(int) __attribute__((alias("real")));
int weakly(int) __attribute__((weak, alias("real")));
int other(int), unsized(int);

asm(".pushsection .text\n.globl unsized\n.type unsized,@function\n"
    "unsized: imul $12345, %edi, %eax; ret\n.p2align 4\n.popsection");

int main(void)
{
    int (*volatile first)(int) = real, (*volatile second)(int) = weakly;
    long sum = 0;
    for (int i = 0; i < 100; i++)
        sum += first(i);
    for (int i = 0; i < 200; i++)
        sum += strong(i);
    for (int i = 0; i < 300; i++)
        sum += second(i);
    for (int i = 0; i < 50; i++)
        sum += unsized(i);
    for (int i = 0; i < 20; i++)
        sum += twin(i);
    for (int i = 0; i < 10; i++)
        sum += other(i);
    printf("%ld %d\n", sum, first == second);
}
#endif
