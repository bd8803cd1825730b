/* Counts the primes below a limit, by naive trial division, and says how long that took.
 *
 *     cc -O1 -g primes.c -o primes $(pkg-config --cflags --libs fluoro)
 *     ./primes 1000                                      untraced
 *     fluoro record --blocks is_prime -- ./primes 1000   probed
 *     fluoro record --step is_prime -- ./primes 1000     stepped
 *     ./primes 1000 step                                 stepped at its own request
 *     fluoro annotate is_prime                           the blocks, and how often each ran
 */
#include <fluoro.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

__attribute__((noinline)) static bool is_prime(long n)
{
    if (n < 2)
        return false;
    for (long divisor = 2; divisor < n; divisor++)
        if (n % divisor == 0)
            return false;
    return true;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void check(int result)
{
    if (result == 0)
        return;
    fprintf(stderr, "primes: %s\n", fluoro_last_error());
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    long limit = argc > 1 ? strtol(argv[1], NULL, 10) : 1000, primes = 0;
    bool steps_itself = argc > 2 && strcmp(argv[2], "step") == 0;
    if (steps_itself)
        check(fluoro_start(NULL));

    double start = seconds();
    if (steps_itself)
        check(fluoro_step_begin());
    for (long n = 0; n < limit; n++)
        primes += is_prime(n);
    if (steps_itself)
        check(fluoro_step_end());
    printf("%ld primes below %ld in %.6f s\n", primes, limit, seconds() - start);

    if (steps_itself)
        check(fluoro_stop());
    return 0;
}
