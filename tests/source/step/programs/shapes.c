#include <stdio.h>

#define KEEP __attribute__((noipa))

static volatile int sink;

KEEP static int collatz(int n)
{
    int steps = 0;
    for (; n != 1; steps++) {
        if (n < 0)
            return puts("<negative>\n");
        if (n & 1)
            n = 3 * n + 1; /* odd */
        else
            n /= 2;
    }
    return steps;
}

KEEP static void choose(int n)
{
    switch (n) {
    case 0:
        sink = 4;
        break;
    case 1:
        sink += 9;
        break;
    case 2:
        sink *= 3;
        break;
    case 3:
        sink -= n;
        break;
    case 4:
        sink ^= 77;
        break;
    default:
        break;
    }
}

#define TEN(code) code code code code code code code code code code

KEEP static void mostly_unused(int n)
{
    if (n) {
        TEN(TEN(sink = sink * n + 1;))
    }
}

int main(void)
{
    for (int i = 0; i < 4; i++)
        choose(i < 3 ? 1 : 4);
    mostly_unused(0);
    printf("%d\n", collatz(6));
    return 0;
}
