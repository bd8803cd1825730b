// A program that looks at its own return addresses must find its real callers, also
// when the call is among the first five bytes of a function or just before its ret.
// build: gcc -O2 -rdynamic {src} -o {out}
// build: gcc -Os -rdynamic -s {src} -o {out}
// build: gcc -O1 -fno-omit-frame-pointer -rdynamic {src} -o {out}
// calls: who_called=2 walk=1 inner=1 outer=1 early=1 late=1
// nest: main>outer>inner>walk
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>
#define KEEP __attribute__((noipa))

static const char *show(void *address)
{
    Dl_info info;
    if (!dladdr(address, &info) || !info.dli_sname) {
        puts("unknown");
        return "";
    }
    printf("%s+%td\n", info.dli_sname, (char *)address - (char *)info.dli_saddr);
    return info.dli_sname;
}

KEEP int who_called(void)
{
    return *show(__builtin_return_address(0));
}

KEEP int walk(void)
{
    void *frames[32];
    int count = backtrace(frames, 32), i = 0;
    while (i < count && strcmp(show(frames[i]), "main") != 0)
        i++;
    return i;
}

KEEP int early(void)
{
    return who_called() + 1;
}
KEEP int late(int x)
{
    printf("late %d\n", x);
    return -who_called();
}
KEEP int inner(void)
{
    return walk() + 1;
}
KEEP int outer(void)
{
    return inner() * 2;
}

int main(void)
{
    int sum = late(early());
    printf("%d\n", sum + outer());
}
