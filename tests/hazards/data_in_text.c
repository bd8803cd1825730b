// Constants kept among the code, as assembly crypto routines do: after a ret, inside a
// function and between functions. They look like padding and rets but must stay intact.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -rdynamic -s {src} -o {out}
// calls: after_ret=160 skips_over=160 tiny=160 between=160
#include <stdio.h>
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

FN(after_ret,
   "lea 1f(%rip), %rax; movzbl (%rax,%rdi), %eax; ret;"
   "1: .byte 0x90, 0x90, 0x90, 0x90, 0x90, 0xc3, 0xcc, 0xcc, 0xe9, 1, 0, 0, 0, 0xc3, 0x0f, 0xb8");
FN(skips_over, "jmp 2f; 1: .byte 0xc3, 0xc3, 0x55, 0x48, 0x89, 0xe5, 0xc3, 0x48, 0xb8;"
               "2: lea 1b(%rip), %rax; movzbl (%rax,%rdi), %eax; ret");
FN(tiny, "mov %edi, %eax; ret");
asm(".pushsection .text\n.Lgap: .fill 8, 1, 0x90; .fill 8, 1, 0xcc; .fill 8, 1, 0\n.popsection");
FN(between, "lea .Lgap(%rip), %rax; movzbl (%rax,%rdi), %eax; ret");
int after_ret(long), skips_over(long), tiny(int), between(long);

int main(void)
{
    unsigned long after = 0, inside = 0, gap = 0;
    for (int i = 0; i < 160; i++) {
        after = after * 257 + after_ret(i % 16);
        inside = inside * 257 + skips_over(i % 9);
        gap = gap * 257 + between(tiny(i) % 24);
    }
    printf("after %lx\ninside %lx\ngap %lx\n", after, inside, gap);
}
