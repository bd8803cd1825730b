// The program runs a copy of a function, and checks the sum of a stretch of its code, as a FIPS
// self-test does. That code must keep its bytes, and the rest must still be traced.
// build: gcc -O2 {src} -o {out}
// build: gcc -O0 {src} -o {out}
// build: gcc -O2 -no-pie -fno-pie {src} -o {out}
// build: gcc -O2 -static {src} -o {out}
// build: clang -O2 -fno-plt {src} -o {out}
// calls: traced=100 called_back=1 sum_of=1 sum_between=1
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#define KEEP __attribute__((noinline))
#define CHECKED __attribute__((noinline, section("checked")))

typedef int function(int);
extern const unsigned char __start_checked[], __stop_checked[];
static volatile size_t size = 64;

KEEP int copied(int x)
{
    return x * 7 + (x >> 3);
}

KEEP int copied_from_a_variable(int x)
{
    return x * 5 + (x >> 2);
}

KEEP int summed(int x)
{
    return x * 9 + (x >> 1);
}

CHECKED int first_checked(int x)
{
    return x * 3 + 1000;
}

CHECKED int last_checked(int x)
{
    return x * 11 + 1000;
}

KEEP int traced(int x)
{
    return x + 1000;
}

KEEP int called_back(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

KEEP unsigned sum_of(const unsigned char *bytes, size_t count)
{
    unsigned sum = 0;
    for (size_t i = 0; i < count; i++)
        sum = sum * 31 + bytes[i];
    return sum;
}

KEEP unsigned sum_between(const unsigned char *start, const unsigned char *end)
{
    unsigned sum = 0;
    while (start < end)
        sum = sum * 31 + *start++;
    return sum;
}

function *variable = copied_from_a_variable;

int main(int argc, char **argv)
{
    char *room =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(room, (void *)copied, size);
    memcpy(room + 64, (void *)variable, size);
    printf("%d %d\n", ((function *)room)(100), ((function *)(room + 64))(100));
    printf("%x\n", sum_of((const unsigned char *)summed, size / 8));
    printf("%x\n", sum_between(__start_checked, __stop_checked));

    int numbers[] = {2, 1}, total = first_checked(argc) + last_checked(argc) + summed(!argv);
    qsort(numbers, 2, sizeof *numbers, called_back);
    for (int i = 0; i < 100; i++)
        total += traced(i);
    printf("%d\n", total);
}
