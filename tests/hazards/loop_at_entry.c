// Loops whose head is a function's first byte or lies within its first five.
// Going round is not a call; real recursion to the same byte is.
// build: gcc -O2 {src} -o {out}
// build: gcc -Os {src} -o {out}
// calls: head_at_0=50 head_at_2=50 far_head_at_0=50 head_at_3=50 last_node=50 recurse=300
// nest: main>recurse>recurse
// never: head_at_0>head_at_0
// never: last_node>last_node
#include <stdio.h>
#define KEEP __attribute__((noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

FN(head_at_0, "1: add %edi, %esi; dec %edi; jnz 1b; mov %esi, %eax; ret");
FN(head_at_2, "xor %eax, %eax; 1: add %edi, %eax; dec %edi; jg 1b; ret");
FN(far_head_at_0, "1: dec %edi; js 2f; add $3, %esi; .fill 200, 1, 0x90; jmp 1b;"
                  "2: mov %esi, %eax; ret");
FN(head_at_3, "mov %rdi, %rax; 1: shr %rax; cmp $9, %rax; ja 1b; ret");
int head_at_0(int, int), head_at_2(int), far_head_at_0(int, int);
long head_at_3(long);

struct node {
    struct node *next;
};
static volatile int sink;

KEEP struct node *last_node(struct node *n)
{
    return n->next ? last_node(n->next) : n;
}

KEEP void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    sink++;
}

int main(void)
{
    static struct node list[20];
    long sum = 0;
    for (int i = 0; i < 19; i++)
        list[i].next = &list[i + 1];
    for (int i = 1; i <= 50; i++) {
        sum += head_at_0(i, 1) + head_at_2(i) + far_head_at_0(i, 2) + head_at_3(1000L * i);
        sum += last_node(&list[i % 20]) - list;
        recurse(5);
    }
    printf("%ld %d\n", sum, sink);
}
