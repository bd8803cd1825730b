// Functions of 1 to 4 bytes with no padding between them: a 5-byte jump written
// at one entry would run into its neighbours.
// build: gcc -Os -falign-functions=1 {src} -o {out}
// build: gcc -Os -falign-functions=1 -no-pie -fno-pie -rdynamic -s {src} -o {out}
// calls: one=100 two=200 three=300 four=400 hop=500 nothing=600 zero=700 same=800
// nest: main>three
// never: one>two
// nest: main>hop>nothing
#include <stdio.h>
#define KEEP __attribute__((noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

FN(one, "ret");
FN(two, "rep ret");
FN(three, "mov %edi, %eax; ret");
FN(four, "lea 7(%rdi), %eax; ret");
void one(void), two(void);
int three(int), four(int);

KEEP void nothing(void)
{
}
KEEP void hop(void)
{
    nothing();
}
KEEP int zero(void)
{
    return 0;
}
KEEP int same(int x)
{
    return x;
}

int main(void)
{
    int (*volatile pointer)(int) = four;
    long sum = 0;
    for (int i = 0; i < 100; i++)
        one();
    for (int i = 0; i < 200; i++)
        two();
    for (int i = 0; i < 300; i++)
        sum += three(i);
    for (int i = 0; i < 400; i++)
        sum += pointer(i);
    for (int i = 0; i < 500; i++)
        hop();
    for (int i = 0; i < 100; i++)
        nothing();
    for (int i = 0; i < 700; i++)
        sum += zero();
    for (int i = 0; i < 800; i++)
        sum += same(i);
    printf("%ld\n", sum);
}
