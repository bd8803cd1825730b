// Control flow of every kind, within functions that probes can take too.
#include <csetjmp>
#include <cstdio>

#define KEEP extern "C" __attribute__((noinline))

static volatile int sink;
static std::jmp_buf back;

KEEP void leave(int n)
{
    if (n == 3)
        throw n;
    if (n == 5)
        std::longjmp(back, 1);
    sink = n;
}

KEEP int walk_table(int n)
{
    switch (n) {
    case 0:
        sink = 11;
        [[fallthrough]];
    case 1:
        sink = sink * 3;
        break;
    case 2:
        return sink + 7;
    case 4:
        sink = n - sink;
        [[fallthrough]];
    case 40:
    case 6:
        return sink / 5;
    case 7:
        sink = 2;
        [[fallthrough]];
    case 3:
        sink = sink ^ 9;
        break;
    default:
        sink = -1;
    }
    return sink;
}

KEEP int walk_deeper(int n)
{
    int below = n ? walk_deeper(n - 1) : 0;
    sink = below;
    return below + walk_table(n);
}

KEEP int walk_caught(int n)
{
    try {
        leave(n);
    } catch (int thrown) {
        return thrown;
    }
    return 0;
}

KEEP void walk_left(int n)
{
    leave(n);
    sink = 0;
}

KEEP void afterwards()
{
    sink = 1;
}

int main()
{
    int sum = walk_deeper(6) + walk_caught(2) + walk_caught(3);
    std::printf("%d\n", sum);
    try {
        walk_left(3);
    } catch (int) {
        afterwards();
    }
    if (!setjmp(back))
        walk_left(5);
    afterwards();
}
