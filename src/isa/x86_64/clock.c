#include "isa/clock.h"

#include <x86intrin.h>

/* Enough readings at uneven distances that a common divisor is no accident. */
#define READINGS 256
/* No known counter is coarser than 100 ns at 5 GHz. */
#define LARGEST_STEP 512
/* Below this, a counter is as good as continuous, and the slack would match any reading. */
#define SMALLEST_STEP 8

uint64_t cycles_now(void)
{
    _mm_lfence();
    uint64_t now = __rdtsc();
    _mm_lfence();
    return now;
}

/* A step need not be a whole number of cycles, so a distance may be off by one. */
static bool is_multiple(uint64_t distance, uint64_t step)
{
    return (distance + 1) % step <= 2;
}

uint64_t cycles_tick(void)
{
    uint64_t distances[READINGS];
    for (unsigned i = 0; i < READINGS; i++) {
        uint64_t start = __rdtsc();
        for (unsigned delay = 0; delay < i % 128; delay++)
            __asm__ volatile("");
        distances[i] = __rdtsc() - start;
    }
    uint64_t largest = 0;
    for (unsigned i = 0; i < READINGS; i++)
        if (distances[i] < LARGEST_STEP && distances[i] > largest)
            largest = distances[i];
    uint64_t best = 1;
    unsigned most_exact = 0;
    for (uint64_t step = SMALLEST_STEP; step <= largest / 2 + 1; step++) {
        unsigned near = 0, exact = 0;
        for (unsigned i = 0; i < READINGS; i++) {
            near += is_multiple(distances[i], step);
            exact += distances[i] % step == 0;
        }
        if (near >= READINGS - READINGS / 32 && exact >= most_exact) {
            best = step;
            most_exact = exact;
        }
    }
    return best;
}
