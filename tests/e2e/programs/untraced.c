/* Does one of the things after which code can't be traced. */
#include <asm/prctl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **words)
{
    static char block[64];
    if (count == 3 && strcmp(words[1], "load") == 0)
        return !dlopen(words[2], RTLD_NOW);
    syscall(SYS_arch_prctl, ARCH_SET_GS, block);
    execl("/no/such/program", "program", NULL);
    execv(words[2], words + 2);
    return EXIT_FAILURE;
}
