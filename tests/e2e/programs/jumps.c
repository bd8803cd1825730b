/* longjmp out of two frames. */
#include <setjmp.h>

#include "keep.h"

static jmp_buf target;

KEEP void inner(void)
{
    longjmp(target, 1);
}

KEEP void outer(void)
{
    inner();
    WORK();
}

KEEP void afterwards(void)
{
    WORK();
}

KEEP void attempt(void)
{
    if (!setjmp(target))
        outer();
    afterwards();
    WORK();
}

int main(void)
{
    for (int i = 0; i < 20; i++)
        attempt();
}
