/* Functions with one name and several bodies, and with one body and several names. */
#include "keep.h"

__attribute__((target_clones("avx2", "default"))) int blend(int x)
{
    return x * 7 + 1;
}

KEEP static int plain_choice(int x)
{
    return x * 5;
}

static int (*choose(void))(int)
{
    return plain_choice;
}

int chosen(int x) __attribute__((ifunc("choose")));

KEEP int hash_ip(int x)
{
    return x * 31 + 7;
}

KEEP int hash_user(int x)
{
    return x * 31 + 7;
}

int main(int count, char **words)
{
    volatile int sum = count > 5 ? hash_ip(**words) : 0;
    for (int i = 0; i < 50; i++)
        sum += blend(i) + chosen(i) + hash_user(i);
    return 0;
}
