// Tasks made with clone() run no fork or thread hooks and keep the parent's thread
// pointer. They run alongside the parent, in a copy of its memory or (-DSHARE) in the same.
// build: gcc -O2 -DSHARE=0 {src} -o {out}
// build: gcc -O2 -DSHARE=CLONE_VM {src} -o {out}
// calls: task=3 crunch=4 leaf=400000
// nest: task>crunch>leaf
// never: crunch>crunch
// never: leaf>leaf
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#define KEEP __attribute__((noipa))

KEEP unsigned leaf(unsigned x)
{
    return x * 1664525 + 1013904223;
}

KEEP unsigned crunch(unsigned x)
{
    for (int i = 0; i < 100000; i++)
        x = leaf(x);
    return x;
}

KEEP int task(void *seed)
{
    return crunch((long)seed) >> 26;
}

int main(void)
{
    static char stacks[3][65536] __attribute__((aligned(16)));
    int pids[3], status;
    for (long i = 0; i < 3; i++)
        pids[i] = clone(task, stacks[i] + sizeof stacks[i], SHARE | SIGCHLD, (void *)(i + 1));
    printf("parent %x\n", crunch(0));
    for (int i = 0; i < 3; i++) {
        waitpid(pids[i], &status, 0);
        printf("task %d status %x\n", i, status);
    }
}
