/* A handler that interrupts a known function. */
#include <signal.h>
#include <stddef.h>

#include "keep.h"

KEEP void in_handler(void)
{
    WORK();
}

KEEP void handler(int number)
{
    (void)number;
    in_handler();
    WORK();
}

KEEP void afterwards(void)
{
    WORK();
}

KEEP void interrupted(void)
{
    raise(SIGUSR1);
    afterwards();
    WORK();
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    for (int i = 0; i < 50; i++)
        interrupted();
}
