/* A WASI command that prints the ns of one tiny call, or of two reads of WASI's clock.
 * usage: wasm_calls calls|clocks COUNT */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "seconds.h"

/* Without the C library's wrapper around it. */
__attribute__((import_module("wasi_snapshot_preview1"), import_name("clock_time_get"))) int
read_clock(int clock, long long precision, long long *ns);

__attribute__((noinline)) static unsigned tiny(unsigned value)
{
    return value * 3 + 1;
}

/* In rounds, so that an engine can swap in its optimised code. */
#define ROUND 1000

__attribute__((noinline)) static unsigned make_calls(unsigned value)
{
    for (int i = 0; i < ROUND; i++)
        value = tiny(value);
    return value;
}

__attribute__((noinline)) static unsigned read_clocks(unsigned value)
{
    long long ns = 0;
    for (int i = 0; i < 2 * ROUND; i++)
        read_clock(1, 1, &ns);
    return value + ns;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    unsigned (*work)(unsigned) = strcmp(argv[1], "calls") == 0 ? make_calls : read_clocks;
    long count = strtol(argv[2], NULL, 10);
    volatile unsigned value = 0;
    double start = seconds_now();
    for (long done = 0; done < count; done += ROUND)
        value = work(value);
    printf("%f\n", (seconds_now() - start) * 1e9 / count);
    return 0;
}
