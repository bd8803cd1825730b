// Exits that never run, and a tail sled that runs though its function stays. Compiled at -Os.
#include <setjmp.h>
#include <stdio.h>

#include "sleds.h"

static jmp_buf back;
static volatile int sink;

extern "C" {

TRACED void after()
{
    sink = 0;
}

TRACED void thrower()
{
    throw 1;
}

TRACED void jumper()
{
    longjmp(back, 1);
}

TRACED void through(void (*callee)())
{
    callee();
    sink = 0;
}

TRACED void taken()
{
    sink = 0;
}

TRACED void maybe(int is_taken)
{
    if (is_taken)
        return taken();
    after();
    sink = 0;
}

TRACED void only_if(int is_taken)
{
    if (is_taken)
        taken();
}
}

TRACED int main(int argc, char **)
{
    try {
        through(thrower);
    } catch (int) {
        after();
    }
    if (!setjmp(back))
        through(jumper);
    after();
    maybe(argc);
    maybe(!argc);
    only_if(argc);
    only_if(!argc);
    puts("done");
}
