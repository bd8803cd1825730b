// Exceptions leave frames without running their ret: through destructors, rethrown,
// thrown and caught inside a destructor, and finally into a noexcept boundary.
// requires: clang++
// build: g++ -O2 {src} -o {out}
// build: g++ -O0 {src} -o {out}
// build: g++ -Os -static-libstdc++ -static-libgcc {src} -o {out}
// build: clang++ -w -O2 {src} -o {out}
// calls: catcher=100 rethrower=100 middle=100 thrower=201 cleanup=100 in_catch=100
// calls: after_catch=100 sealed=1 on_terminate=1
// nest: main>catcher>rethrower>middle>thrower
// nest: rethrower>middle>cleanup>thrower
// nest: catcher>rethrower>in_catch
// nest: main>catcher>after_catch
// never: thrower>cleanup
// never: middle>in_catch
// never: rethrower>after_catch
// never: catcher>catcher
#include <cstdio>
#include <cstdlib>
#include <exception>
#define KEEP extern "C" __attribute__((noinline, noipa))

static volatile int sink;
KEEP void thrower(int x)
{
    if (x >= 0)
        throw x;
}
KEEP void in_catch()
{
    sink = sink + 1;
}
KEEP void after_catch(int x)
{
    sink = sink + x;
}

KEEP void cleanup() noexcept
{
    try {
        thrower(7);
    } catch (int x) {
        sink = sink + x;
    }
}

struct Guard {
    __attribute__((always_inline)) ~Guard()
    {
        cleanup();
    }
};

KEEP void middle(int x)
{
    Guard guard;
    thrower(x);
    sink = -1;
}

KEEP void rethrower(int x)
{
    try {
        middle(x);
    } catch (...) {
        in_catch();
        throw;
    }
}

KEEP int catcher(int x)
{
    int caught = -1;
    try {
        rethrower(x);
    } catch (int value) {
        caught = value;
    }
    after_catch(caught);
    return caught + 1;
}

KEEP void sealed() noexcept
{
    thrower(1);
    sink = -1;
}
KEEP void on_terminate()
{
    std::puts("terminate");
    std::exit(3);
}

int main()
{
    long sum = 0;
    for (int i = 0; i < 100; i++)
        sum += catcher(i);
    std::printf("%ld %d\n", sum, sink);
    std::set_terminate(on_terminate);
    sealed();
}
