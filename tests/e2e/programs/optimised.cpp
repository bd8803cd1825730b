// Functions whose values an optimiser may pass otherwise than the ABI says, or not at all.
#include <cstdio>
#include <string>

#define APART __attribute__((noinline))

struct empty {
};

volatile int seven = 7, answer = 41, sink;
const int table[] = {5, 6};

APART static int drops_first(int unused, int k)
{
    return printf("%d\n", k) + 1;
}

APART static int gets_constant(int always, int k)
{
    return printf("%d %d\n", always, k) + 1;
}

APART static int reads_through(const volatile int *first, const int *second, int k)
{
    return printf("%d %d %d\n", *first, *second, k) + 1;
}

APART static int result_is_dropped(int k)
{
    sink = k;
    return 12345;
}

APART int ignores_first(int unused, int k)
{
    return printf("%x\n", k) + 1;
}

APART int overwrites_first(int first, int k)
{
    first = k;
    return printf("%o\n", first) + 1;
}

APART int after_empty(empty, int k)
{
    return printf("%d\n", k) + 1;
}

APART int after_string(std::string text, int k)
{
    return printf("%s %d\n", text.c_str(), k) + 1;
}

int main()
{
    sink = drops_first(seven, answer);
    sink = gets_constant(7, answer);
    sink = reads_through(&seven, &table[seven & 1], answer);
    result_is_dropped(answer);
    sink = ignores_first(seven, answer);
    sink = overwrites_first(seven, answer);
    sink = after_empty({}, answer);
    sink = after_string("text", answer);
}
