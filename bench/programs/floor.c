/* Prints the floor, which is the cost of two back-to-back reads of the cycle counter, and the step
 * in which that counter advances. Both in nanoseconds. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <x86intrin.h>

#include "seconds.h"

enum {
    PAIRS = 4000000, /* about a tenth of a second */
    /* Delays of up to this many turns of a loop leave no gaps in the intervals that a fine counter
     * measures, and span several steps of a coarse one. */
    LONGEST_DELAY = 400,
    SAMPLES_PER_DELAY = 500,
    LONGEST_INTERVAL = 4096,
    /* An interval that is seen less often is an interruption, or a value between two steps. */
    COMMON = 50,
};

/* A coarse counter measures only multiples of its step, give or take a tick. */
static double ticks_per_step(void)
{
    static unsigned seen[LONGEST_INTERVAL];
    for (int sample = 0; sample < LONGEST_DELAY * SAMPLES_PER_DELAY; sample++) {
        uint64_t start = __rdtsc();
        for (int turn = sample % LONGEST_DELAY; turn > 0; turn--)
            __asm__ volatile("");
        uint64_t interval = __rdtsc() - start;
        if (interval < LONGEST_INTERVAL)
            seen[interval]++;
    }

    int first = 0, last = 0, clusters = 0, common = 0;
    for (int interval = 2; interval < LONGEST_INTERVAL; interval++) {
        if (seen[interval] < COMMON)
            continue;
        common++;
        if (seen[interval - 1] >= COMMON)
            continue;
        first = clusters++ ? first : interval;
        last = interval;
    }
    bool is_coarse = clusters > 1 && common <= 3 * clusters;
    return is_coarse ? (double)(last - first) / (clusters - 1) : 1;
}

int main(void)
{
    double start = seconds_now();
    uint64_t first_tick = __rdtsc();
    for (int i = 0; i < PAIRS; i++)
        __asm__ volatile("rdtsc; rdtsc" ::: "rax", "rdx");
    double ticks = __rdtsc() - first_tick;
    double nanoseconds = (seconds_now() - start) * 1e9;
    printf("%f %f\n", nanoseconds / PAIRS, ticks_per_step() * nanoseconds / ticks);
}
