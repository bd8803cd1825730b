// The process ends with frames open and no exit handlers run. The status must be passed
// on and every call up to the last one recorded.
// build: gcc -O2 -DEND='_exit(7)' {src} -o {out}
// build: gcc -O2 -DEND='abort()' {src} -o {out}
// build: gcc -O2 -DEND='*nowhere = 1' {src} -o {out}
// build: gcc -O2 -DEND='raise(SIGKILL)' {src} -o {out}
// build: gcc -O2 -DEND='asm volatile("syscall" :: "a"(231), "D"(9))' {src} -o {out}
// calls: main=1 outer=1 leaf=12345 last_words=1 finish=1
// nest: main>outer>last_words
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

static int *volatile nowhere;
static volatile long sink;

KEEP void leaf(int i)
{
    sink += i;
}
KEEP void finish(void)
{
    END;
}

KEEP void last_words(void)
{
    printf("%ld\n", sink);
    fflush(stdout);
    finish();
    puts("still alive");
}

KEEP void outer(void)
{
    for (int i = 0; i < 12345; i++)
        leaf(i);
    last_words();
    sink = 0;
}

int main(void)
{
    outer();
}
