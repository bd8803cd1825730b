// With -fipa-ra a caller keeps values in caller-saved registers that it knows the
// callee leaves alone, and may not align the stack. So a stub may clobber none.
// build: gcc -O2 -fipa-ra {src} -o {out}
// build: gcc -O3 -fipa-ra -no-pie -fno-pie {src} -o {out}
// calls: integers=1 floats=1 light=400000
// nest: main>integers>light
#include <stdio.h>
#define KEEP __attribute__((noipa))

static volatile unsigned long ticks;
static __attribute__((noinline, noclone)) unsigned long light(void)
{
    return ticks++;
}

KEEP unsigned long integers(unsigned long a, unsigned long b, unsigned long c, unsigned long d)
{
    unsigned long e = a ^ 5, f = b + 9, g = c * 3, h = d - 1, j = a + d, k = b * c, m = 77;
    for (int i = 0; i < 200000; i++) {
        a += light();
        b ^= a;
        c += b;
        d ^= c;
        e += d;
        f ^= e;
        g += f;
        h ^= g;
        j += h;
        k ^= j;
        m += k;
    }
    return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ j ^ k ^ m;
}

KEEP double floats(double a, double b)
{
    double c = a + 1, d = b + 2, e = a * 3, f = b * 4, g = 5, h = 6, j = 7, k = 8, m = 9, n = 10;
    for (int i = 0; i < 200000; i++) {
        a += light() & 3;
        b = (a + b) / 2;
        c = (b + c) / 2;
        d = (c + d) / 2;
        e = (d + e) / 2;
        f = (e + f) / 2;
        g = (f + g) / 2;
        h = (g + h) / 2;
        j = (h + j) / 2;
        k = (j + k) / 2;
        m = (k + m) / 2;
        n += m;
    }
    return a + b + c + d + e + f + g + h + j + k + m + n;
}

int main(void)
{
    printf("%lx\n", integers(1, 2, 3, 4));
    printf("%a\n", floats(0.5, 0.25));
}
