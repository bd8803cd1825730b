// longjmp abandons frames, and setjmp returns twice. The next call belongs to the
// function that called setjmp, even if that call is no deeper than a dead frame.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -D_FORTIFY_SOURCE=2 {src} -o {out}
// build: gcc -O0 -static {src} -o {out}
// calls: attempt=500 descend=3000 bail=500 recovered=500 later=500
// nest: main>attempt>descend>descend
// nest: main>attempt>recovered
// nest: main>later
// never: bail>recovered
// never: descend>recovered
// never: attempt>later
// never: attempt>attempt
#include <setjmp.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))

static jmp_buf landing;
static volatile int sink;

KEEP void bail(int code)
{
    if (code)
        longjmp(landing, code);
}
KEEP void recovered(void)
{
    sink += 2;
}
KEEP void later(void)
{
    sink++;
}

KEEP void descend(int depth, int code)
{
    if (depth)
        descend(depth - 1, code);
    else
        bail(code);
    sink = -1;
}

KEEP int attempt(int code)
{
    if (setjmp(landing)) {
        recovered();
        return sink;
    }
    descend(5, code);
    return -1;
}

int main(void)
{
    long sum = 0;
    for (int i = 1; i <= 500; i++) {
        sum += attempt(i);
        later();
    }
    printf("%ld\n", sum);
}
