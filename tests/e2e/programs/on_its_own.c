/* Needs its own code back, or the place of its stubs, when no recorder can help: its parent traces
 * it. */
#include <asm/prctl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char own_segment[64 << 20];

__attribute__((noipa)) int leaf(int x)
{
    return x * 3 + 1;
}

static int work(void)
{
    int sum = 0;
    for (int i = 0; i < 1000; i++)
        sum += leaf(i);
    return sum;
}

static void on_signal(int number)
{
    (void)number;
}

static int change(const char *what)
{
    char *below = (char *)(getauxval(AT_PHDR) & -4096UL) - (1 << 20);
    void *page = (void *)(getauxval(AT_ENTRY) & -4096UL);
    if (!strcmp(what, "register"))
        return (int)syscall(SYS_arch_prctl, ARCH_SET_GS, own_segment);
    if (!strcmp(what, "range"))
        return mmap(below, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
               below;
    return mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
}

int main(int argc, char **argv)
{
    int status;
    if (fork())
        return wait(&status) < 0 || status;
    signal(SIGUSR1, on_signal);
    work();
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    int result = change(argv[argc - 1]), sum = work(), is_clean = 1;
    for (size_t i = 0; i < sizeof own_segment; i += sizeof(long))
        is_clean &= !own_segment[i];
    unsigned char first = 0; /* read so that the planner can't tell */
    (void)!syscall(SYS_process_vm_readv, getpid(), (long[]){(long)&first, 1}, 1,
                   (long[]){(long)leaf, 1}, 1, 0);
    printf("%d %d %d %x %d\n", result, sum, is_clean, first, signal(SIGUSR1, SIG_DFL) == on_signal);
    return 0;
}
