/* Events among calls. Compiled at -O0, where clang passes their arguments properly. */
#include <stdio.h>
#include <sys/mman.h>

#include "sleds.h"

TRACED void step(void)
{
}

LOGGED void logged(long argument)
{
    __xray_customevent("inside", 6);
}

TRACED int main(int argc, char **argv)
{
    __xray_customevent("first", 5);
    step();
    /* clang 14 leaves the upper bits of the type's register as they are. */
    __asm__ volatile("mov $-1, %%rax" ::: "rax");
    __xray_typedevent(7, "second", 6);
    logged(1234567890123);
    __xray_customevent("last", 4);
    if (argc > 1) {
        char *page = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(page + 4096, 4096, PROT_NONE);
        __xray_customevent(page, 4097);
        __xray_customevent(page, (size_t)page);
        __xray_typedevent(1, (char *)8, 8);
    }
    puts("done");
    return 0;
}
