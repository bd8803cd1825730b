// The first bytes of these functions mean something else once moved: rip-relative
// operands (some followed by an immediate), short branches, and calls.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -no-pie -fno-pie {src} -o {out}
// calls: load=100 store=100 compare=100 address=100 vector=100 branch=100 rcx_zero=100
// calls: call_first=100 call_pointer=100 call_stack=100 own_pc=100 callee=300
// nest: main>call_first>callee
// nest: main>call_pointer>callee
// nest: main>call_stack>callee
#include <stdio.h>
#define KEEP __attribute__((noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")
#define PUSH(reg) "push " reg "; .cfi_adjust_cfa_offset 8;"
#define POP(reg) "pop " reg "; .cfi_adjust_cfa_offset -8;"

int cell = 5;
double ratio = 1.25;
KEEP int callee(void)
{
    return cell * 2;
}
int (*pointer)(void) = callee;

FN(load, "mov cell(%rip), %eax; ret");
FN(store, "addl $0x1003, cell(%rip); ret");
FN(compare, "testb $1, cell(%rip); setz %al; movzbl %al, %eax; ret");
FN(address, "lea cell(%rip), %rax; ret");
FN(vector, "mulsd ratio(%rip), %xmm0; ret");
FN(branch, "test %edi, %edi; jz 1f; mov $70, %eax; ret; 1: mov $9, %eax; ret");
FN(rcx_zero, "mov %edi, %ecx; jrcxz 1f; mov $40, %eax; ret; 1: mov $2, %eax; ret");
FN(call_first, PUSH("%rax") "call callee;" POP("%rcx") "inc %eax; ret");
FN(call_pointer, PUSH("%rax") "call *pointer(%rip);" POP("%rcx") "ret");
FN(call_stack, PUSH("%rdi") "call *(%rsp);" POP("%rcx") "ret");
FN(own_pc, "call 1f; 1: .cfi_adjust_cfa_offset 8;" POP("%rax") "ret");
int load(void), compare(void), *address(void), branch(int), rcx_zero(int);
int call_first(void), call_pointer(void), call_stack(int (*)(void));
void store(void);
double vector(double);
char *own_pc(void);

int main(void)
{
    long sum = 0, offsets = 0;
    for (int i = 0; i < 100; i++) {
        store();
        sum += load() + compare() + (address() == &cell) + (long)vector(i);
        sum += branch(i % 3) + rcx_zero(i % 5) + call_first() + call_pointer() + call_stack(callee);
        offsets += own_pc() - (char *)own_pc;
    }
    printf("%ld %ld\n", sum, offsets);
}
