/* A loop of five tiny calls, for as many turns as the argument says. */
#include <stdio.h>
#include <stdlib.h>

/* The constants are wide so that a function has the six bytes that uftrace needs to patch it. */
#define TINY(name, constant)                                                                       \
    __attribute__((noipa)) unsigned name(unsigned x)                                               \
    {                                                                                              \
        return (x ^ (constant)) + 1000;                                                            \
    }

TINY(first, 1001)
TINY(second, 2002)
TINY(third, 3003)
TINY(fourth, 4004)
TINY(fifth, 5005)

int main(int argc, char **argv)
{
    unsigned x = 1;
    for (long turns = argc > 1 ? strtol(argv[1], NULL, 10) : 0; turns > 0; turns--)
        x = fifth(fourth(third(second(first(x)))));
    printf("%u\n", x);
}
