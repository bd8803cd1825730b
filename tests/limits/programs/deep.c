/* Recurses as deep as the argument says, twice: it returns the first time, and then jumps out. */
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#include "../../e2e/programs/keep.h"

#define FRAME_MOST_BYTES 64

static size_t depth;
static jmp_buf top;
static volatile int jumps;

KEEP void bottom(void)
{
    if (jumps)
        longjmp(top, 1);
}

KEEP void descend(size_t left)
{
    if (left > 1)
        descend(left - 1);
    else
        bottom();
    WORK();
}

KEEP void afterwards(void)
{
    WORK();
}

KEEP void *diver(void *argument)
{
    descend(depth);
    jumps = 1;
    if (!setjmp(top))
        descend(depth);
    afterwards();
    return argument;
}

int main(int argc, char **argv)
{
    depth = strtoul(argv[argc - 1], NULL, 10);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, depth * FRAME_MOST_BYTES);
    pthread_t thread;
    return pthread_create(&thread, &attributes, diver, NULL) || pthread_join(thread, NULL);
}
