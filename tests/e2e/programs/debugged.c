/* Waits for a debugger, then makes calls or crashes in a function's first instruction. */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "keep.h"

static volatile int attached, sum;
static int *volatile nowhere;

KEEP int peek(const int *place)
{
    return *place;
}

KEEP int middle(void)
{
    return peek(nowhere) + sum;
}

KEEP int leaf(int x)
{
    return x * 3 + 1;
}

KEEP void spin(void)
{
    for (;;) {
        sum = sum + 1;
        sum = leaf(sum);
    }
}

int main(int count, char **words)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    printf("%d\n", getpid());
    fflush(stdout);
    while (!attached)
        usleep(1000);
    if (count > 1 && strcmp(words[1], "crash") == 0)
        return middle() + 1;
    spin();
}
