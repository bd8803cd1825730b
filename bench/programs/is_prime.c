/* Counts the primes below a limit by trial division: two branches to every few instructions. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static int is_prime(int n)
{
    for (int divisor = 2; divisor < n; divisor++)
        if (n % divisor == 0)
            return 0;
    return n > 1;
}

int main(int count, char **arguments)
{
    int limit = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 0, primes = 0;
    for (int n = 0; n < limit; n++)
        primes += is_prime(n);
    printf("%d\n", primes);
    return 0;
}
