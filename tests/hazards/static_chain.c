// A GNU C nested function receives its parent's frame in r10, directly or from a
// trampoline on the stack, and can leave by a non-local goto.
// build: gcc -O2 -Wl,-z,execstack {src} -o {out}
// build: gcc -O0 -Wl,-z,execstack {src} -o {out}
// calls: outer=20 each=20 inner|inner.0=220 after=20
// nest: main>outer>after
// never: each>after
#include <stdio.h>
#define KEEP __attribute__((noipa))

static volatile int sink;
KEEP void after(void)
{
    sink++;
}

KEEP void each(void (*visit)(int), int count)
{
    for (int i = 0; i < count; i++)
        visit(i);
}

KEEP long outer(int scale)
{
    __label__ enough;
    long total = 0;
    KEEP void inner(int i)
    {
        total += i * scale;
        if (i == 9)
            goto enough;
    }
    inner(1000);
    each(inner, 50);
    total = -1;
enough:
    after();
    return total;
}

int main(void)
{
    long sum = 0;
    for (int i = 0; i < 20; i++)
        sum += outer(i);
    printf("%ld %d\n", sum, sink);
}
