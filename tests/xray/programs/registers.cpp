// Passes values in every kind of register past handlers that overwrite them all. With an argument,
// it sets no handler.
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <xray/xray_interface.h>

#include "sleds.h"

#define CHECK(condition) ((condition) ? (void)0 : (void)printf("failed: %s\n", #condition))
#define EACH_VECTOR ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"

static int handled;
static volatile long one = 1;

static void overwrite_registers()
{
    handled++;
    CHECK((uintptr_t)__builtin_frame_address(0) % 16 == 0);
    if (__builtin_cpu_supports("avx"))
        asm volatile("vzeroall");
    asm volatile(EACH_VECTOR "pcmpeqd %%xmm\\n, %%xmm\\n\n.endr\n"
                             ".rept 8\nfldpi\n.endr\n.rept 8\nfstp %%st\n.endr\n"
                             ".irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\nor $-1, %%\\r\n.endr" ::
                                 : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
}

TRACED __int128 integers(long a, long b, long c, long d, long e, long f, long g)
{
    return (__int128)(a + 10 * b + 100 * c) << 64 | (d + 10 * e + 100 * f + 1000 * g);
}

TRACED __int128 by_tail(long a, long b, long c, long d, long e, long f, long g)
{
    [[clang::musttail]] return integers(a, b, c, d, e, f, g);
}

LOGGED double variadic(int count, ...)
{
    va_list list;
    va_start(list, count);
    double digits = 0;
    while (count--)
        digits = digits * 10 + va_arg(list, double);
    va_end(list);
    return digits;
}

TRACED _Complex long double on_x87(long double x)
{
    return __builtin_complex(x * 2, x * 3);
}

TRACED __attribute__((ms_abi)) long for_windows(long x)
{
    return x + 1;
}

// The callee keeps rsi, rdi and xmm6 to xmm15 in this convention.
static void check_windows()
{
    double real = one;
    long in_rsi = 5, in_rdi = 6;
    asm volatile("" : "+x"(real), "+S"(in_rsi), "+D"(in_rdi));
    long result = for_windows(one);
    asm volatile("" : "+x"(real), "+S"(in_rsi), "+D"(in_rdi));
    CHECK(result == 2 && real == 1 && in_rsi == 5 && in_rdi == 6);
}

#define VECTORS(name, bytes, feature)                                                              \
    typedef double name __attribute__((vector_size(bytes)));                                       \
    TRACED __attribute__((target(feature))) name sum(name a, name b, name c, name d, name e,       \
                                                     name f, name g, name h)                       \
    {                                                                                              \
        return a + b + c + d + e + f + g + h;                                                      \
    }                                                                                              \
    __attribute__((target(feature), noinline)) void check_##name()                                 \
    {                                                                                              \
        for (int lane = 0; lane < bytes / 8; lane++) {                                             \
            name v = {};                                                                           \
            v[lane] = one;                                                                         \
            CHECK(sum(v, 2 * v, 4 * v, 8 * v, 16 * v, 32 * v, 64 * v, 128 * v)[lane] == 255);      \
        }                                                                                          \
    }

VECTORS(xmm, 16, "sse2")
VECTORS(ymm, 32, "avx")
VECTORS(zmm, 64, "avx512f")

__attribute__((noinline)) void count_down(int *x)
{
    --*x;
    asm volatile("");
}

// At -Os, clang 14 has the flags live across this tail sled.
TRACED void conditional_tail(int *x, int is_wanted)
{
    if (is_wanted)
        count_down(x);
}

// The compiler takes an event for no call, and keeps values in any register across it.
TRACED __attribute__((optnone)) void around_event()
{
    long in_r11, in_xmm15;
    long double on_stack;
    bool carry;
    asm volatile("mov $11, %%r11d; movq %%r11, %%xmm15; fld1; stc" ::: "r11", "xmm15");
    __xray_customevent("x", 1);
    asm volatile("setc %3; mov %%r11, %0; movq %%xmm15, %1; fstpt %2"
                 : "=m"(in_r11), "=m"(in_xmm15), "=m"(on_stack), "=m"(carry));
    CHECK(in_r11 == 11 && in_xmm15 == 11 && on_stack == 1 && carry);
}

int main(int argc, char **)
{
    if (argc == 1) {
        __xray_set_handler([](int32_t, XRayEntryType) { overwrite_registers(); });
        __xray_set_customevent_handler([](void *, size_t) { overwrite_registers(); });
        __xray_patch();
    }
    errno = EDOM;
    long x = one;
    CHECK(by_tail(x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6) == ((__int128)321 << 64 | 7654));
    CHECK(variadic(8, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0) == 12345678);
    _Complex long double pair = on_x87(x);
    CHECK(__real__ pair == 2 && __imag__ pair == 3);
    check_windows();
    check_xmm();
    if (__builtin_cpu_supports("avx"))
        check_ymm();
    if (__builtin_cpu_supports("avx512f"))
        check_zmm();
    int left = 10;
    conditional_tail(&left, x);
    conditional_tail(&left, !x);
    CHECK(left == 9);
    around_event();
    CHECK(errno == EDOM);
    puts(handled ? "handled" : "not handled");
}
