/* The same calls, with as much work in them as the argument says. */
#include <stdlib.h>

#define CALLS 2000
#define STEPS_PER_UNIT 1000

static volatile unsigned sink;

__attribute__((noipa)) static unsigned parse(unsigned value, long steps)
{
    for (long i = 0; i < steps; i++)
        value = value * 1664525 + (value >> 7);
    return value;
}

int main(int count, char **words)
{
    long steps = count > 1 ? STEPS_PER_UNIT * strtol(words[1], NULL, 10) : 0;
    for (unsigned i = 0; i < CALLS; i++)
        sink = parse(sink + i, steps);
    return 0;
}
