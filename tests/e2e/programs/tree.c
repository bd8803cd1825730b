/* The ordinary kinds of call. Exits with the status that its argument gives. */
#include <stdio.h>
#include <stdlib.h>

#include "keep.h"

volatile int sink, one = 1;

KEEP void leaf(int x)
{
    sink += x;
}

KEEP void branch(void)
{
    for (int i = 0; i < 3; i++)
        leaf(i);
    WORK();
}

KEEP void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    WORK();
}

KEEP __attribute__((cold)) void rare(void)
{
    sink ^= 5;
}

/* Has a jump table, and with gcc a cold fragment. */
KEEP void choose(int x)
{
    switch (x) {
    case 0:
        leaf(sink);
        break;
    case 1:
        leaf(1);
        sink *= 3;
        break;
    case 2:
        leaf(2);
        sink -= 7;
        break;
    case 3:
        leaf(3);
        sink |= 64;
        break;
    case 4:
        leaf(4);
        sink /= 2;
        break;
    case 5:
        rare();
        break;
    default:
        sink++;
    }
    WORK();
}

/* A tail call, where the compiler makes them. */
KEEP void forward(int x)
{
    leaf(x + sink);
}

KEEP void by_pointer(void)
{
    leaf(9);
    WORK();
}

KEEP void never_called(void)
{
    sink = -1;
}

int main(int argc, char **argv)
{
    void (*volatile pointer)(void) = by_pointer;
    for (int i = 0; i < 10; i++)
        branch();
    recurse(4 * one);
    for (int i = 0; i < 8; i++)
        choose(i * one);
    forward(one);
    pointer();
    printf("%d\n", sink);
    return argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
}
