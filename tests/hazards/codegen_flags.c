// Options that change prologues and epilogues: endbr64, split stacks (__morestack calls
// back into the function), return thunks in place of ret, mcount calls, nop pads, canaries.
// build: gcc -O2 -fcf-protection=full {src} -o {out}
// build: gcc -O2 -fsplit-stack {src} -o {out}
// build: gcc -O2 -mfunction-return=thunk -mindirect-branch=thunk -fcf-protection=none {src} -o {out}
// build: gcc -O2 -mfunction-return=thunk-inline -mindirect-branch=thunk-inline -fcf-protection=none {src} -o {out}
// build: gcc -O2 -pg {src} -o {out}
// build: gcc -O2 -pg -mfentry {src} -o {out}
// build: gcc -O2 -fpatchable-function-entry=5 {src} -o {out}
// build: gcc -O2 -fpatchable-function-entry=7,5 {src} -o {out}
// build: gcc -O2 -fstack-protector-all -fstack-clash-protection -fzero-call-used-regs=all {src} -o {out}
// calls: parent=100 leaf=2000 nested=4100 after=100
// nest: main>parent>leaf
// nest: main>nested>nested
// nest: main>after
// never: leaf>leaf
// never: parent>after
// never: nested>after
#include <stdio.h>
#define KEEP __attribute__((noipa))

static volatile long sink;
KEEP long leaf(long x)
{
    return x * 3 + 1;
}
KEEP void after(void)
{
    sink++;
}
static long (*volatile pointer)(long) = leaf;

KEEP long parent(long x)
{
    for (int i = 0; i < 10; i++)
        x = (leaf(x) + pointer(i)) % 9973;
    return x;
}

KEEP long nested(int depth)
{
    volatile char bulk[6000];
    bulk[depth] = depth;
    long below = depth ? nested(depth - 1) : 0;
    return below + bulk[depth];
}

int main(void)
{
    long sum = 0;
    for (int i = 0; i < 100; i++) {
        sum += parent(i) + nested(40);
        after();
    }
    printf("%ld %ld\n", sum, sink);
}
