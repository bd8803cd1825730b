/* `heavy` makes no calls and takes about 89% of the time. `chatty` makes millions of tiny ones,
 * and so looks the slower under a tracer. Prints heavy's share in percent, by its own clock. */
#include <stdio.h>

#include "seconds.h"

#define KEEP __attribute__((noipa))

enum {
    ROUNDS = 20,
    TINY_CALLS = 500000
};

/* About eight times as long as a tiny call, in turns of heavy's loop. */
enum {
    TURNS_PER_TINY_CALL = 10
};

KEEP unsigned tiny(unsigned x)
{
    return (x ^ 1001) + 1000;
}

KEEP unsigned chatty(unsigned x)
{
    for (int i = 0; i < TINY_CALLS; i++)
        x = tiny(x);
    return x;
}

KEEP unsigned heavy(unsigned x)
{
    for (int i = 0; i < TINY_CALLS * TURNS_PER_TINY_CALL; i++)
        x = x * 1664525 + 1013904223;
    return x;
}

int main(void)
{
    double in_heavy = 0, in_chatty = 0;
    unsigned x = 1;
    for (int round = 0; round < ROUNDS; round++) {
        double start = seconds_now();
        x = heavy(x);
        double middle = seconds_now();
        x = chatty(x);
        in_heavy += middle - start;
        in_chatty += seconds_now() - middle;
    }
    printf("%f\n", 100 * in_heavy / (in_heavy + in_chatty));
}
