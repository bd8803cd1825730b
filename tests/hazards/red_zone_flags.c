// State a stub must leave alone: the 128 bytes below rsp while a leaf still uses
// them, and flags that are live across an entry, a ret or an untaken tail jump.
// build: gcc -O2 {src} -o {out}
// calls: scratch=200 keeps_zone=200 elsewhere=100 add_carry=200 takes_flags=200
// calls: gives_flags=200 below=200 three_way=200 when_less=100
#include <stdio.h>
#define KEEP __attribute__((noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

KEEP long elsewhere(long x)
{
    return -x;
}
KEEP long when_less(long x)
{
    return x * 7;
}

KEEP long scratch(long x)
{
    volatile long slots[14];
    for (int i = 0; i < 14; i++)
        slots[i] = x * i;
    if (x & 1)
        return slots[13];
    return slots[0] + slots[x % 14];
}

FN(keeps_zone, "mov %rdi, -8(%rsp); mov %rdi, -128(%rsp); test $1, %dil; jnz elsewhere;"
               "mov -8(%rsp), %rax; add -128(%rsp), %rax; ret");
FN(three_way, "cmp $100, %rdi; jl when_less; sete %al; movzbl %al, %eax; ret");
FN(add_carry, "mov $0, %eax; seto %al; adc %rdi, %rax; ret");
FN(takes_flags, "mov %edi, %eax; shl $30, %eax; add %eax, %eax; call add_carry; ret");
FN(below, "mov %rdi, %rax; cmp $77, %rax; ret");
FN(gives_flags, "call below; setb %al; setz %cl; setp %dl; lea (%rax,%rcx,2), %eax;"
                "lea (%rax,%rdx,4), %eax; movzbl %al, %eax; ret");
long keeps_zone(long), three_way(long), takes_flags(long), gives_flags(long);

int main(void)
{
    unsigned long zone = 0, in = 0, out = 0, across = 0;
    for (long i = 0; i < 200; i++) {
        zone = zone * 31 + scratch(i) + keeps_zone(i);
        in = in * 31 + takes_flags(i);
        out = out * 31 + gives_flags(i);
        across = across * 31 + three_way(i);
    }
    printf("zone %lx\nflags in %lx\nflags out %lx\nflags across %lx\n", zone, in, out, across);
}
