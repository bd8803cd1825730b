// The program makes its own code writable, looks at an instruction and changes its constant, as hot
// patching does. It must find its own bytes there, and its change must take effect.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -DWITH_KEY {src} -o {out}
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef WITH_KEY
#define mprotect(...) syscall(SYS_pkey_mprotect, __VA_ARGS__, -1)
#endif
#define KEEP __attribute__((noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

FN(answer, "mov $42, %eax; add %edi, %eax; ret");
int answer(int);
KEEP int leaf(int x)
{
    return x + 1;
}

static inline long run(void)
{
    long sum = 0;
    for (int i = 0; i < 100; i++)
        sum += leaf(answer(i));
    return sum;
}

int main(void)
{
    volatile unsigned char *code = (unsigned char *)answer;
    void *page = (void *)((long)code & -4096);
    long before = run();
    mprotect(page, 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
    int first = code[0];
    code[1] = 7;
    long during = run();
    code[1] = 42;
    mprotect(page, 8192, PROT_READ | PROT_EXEC);
    printf("%x %ld %ld %ld\n", first, before, during, run());
}
