// Every way the ABI carries a value: xmm and ymm, x87, rax:rdx, structs in memory
// and al for varargs. Enough calls that a tracer's slow path runs among them too.
// build: gcc -O2 -Wno-psabi {src} -o {out}
// build: gcc -O0 -Wno-psabi {src} -o {out}
// build: gcc -O2 -march=native -Wno-psabi {src} -o {out}
// calls: eight=50000 wide=50000 extended=50000 twist=50000 pair=50000 mixed=50000
// calls: large=50000 variadic=50000
#include <complex.h>
#include <stdarg.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))

typedef double v4 __attribute__((vector_size(32)));
struct mix {
    long n;
    double d;
};
struct big {
    long v[6];
};

KEEP double eight(double a, double b, double c, double d, double e, double f, double g, double h)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}
KEEP v4 wide(v4 a, v4 b)
{
    return a * 0.5 + b;
}
KEEP long double extended(long double x)
{
    return x / 3 + 1;
}
KEEP long double complex twist(long double x)
{
    return CMPLXL(x / 7, -x / 9);
}
KEEP unsigned __int128 pair(unsigned __int128 x)
{
    return x * 0x10001000100011 + 1;
}
KEEP struct mix mixed(struct mix m)
{
    return (struct mix){m.n + 3, m.d + 0.125};
}
KEEP struct big large(struct big b, int i)
{
    b.v[i % 6] += i;
    return b;
}

KEEP double variadic(int count, ...)
{
    va_list args;
    double sum = 0;
    va_start(args, count);
    while (count--)
        sum = sum * 2 + va_arg(args, double);
    va_end(args);
    return sum;
}

int main(void)
{
    double sum = 0;
    v4 v = {1, 2, 3, 4};
    long double x = 1;
    long double complex z = 0;
    unsigned __int128 w = 1;
    struct mix m = {0};
    struct big b = {{0}};
    for (int i = 0; i < 50000; i++) {
        sum += eight(i, 1, 2, 3, 4, 5, 6, i) + variadic(3, 0.5, (double)i, 1.5);
        v = wide(v, (v4){i, 1, i, 2});
        sum += v[2] + v[3];
        x += extended(i);
        z += twist(i);
        w = pair(w);
        m = mixed(m);
        b = large(b, i);
    }
    printf("%a %La %La %La\n", sum, x, creall(z), cimagl(z));
    printf("%lx %lx %ld %a %ld\n", (long)(w >> 64), (long)w, m.n, m.d, b.v[0] - b.v[5]);
}
