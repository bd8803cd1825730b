// Every watched system call fails in turn, aimed at the program's own code where it can be. None may
// end or change the tracing.
// build: gcc -O2 -pthread {src} -o {out}
// build: gcc -O2 -pthread -static {src} -o {out}
// calls: leaf=2101 on_signal=1
// nest: main>check>leaf
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
#define FAILS(...) check(#__VA_ARGS__, syscall(__VA_ARGS__))

#define PAGE 4096
#define NOWHERE 8L
#define WRITABLE (PROT_READ | PROT_WRITE | PROT_EXEC)

KEEP int leaf(int x)
{
    return x + 1;
}

KEEP void check(const char *call, long result)
{
    int error = errno, sum = 0;
    for (int i = 0; i < 100; i++)
        sum += leaf(i);
    printf("%s: %ld %d %d\n", call, result, error, sum);
}

KEEP void on_signal(int number)
{
    leaf(number);
}

static void refuse(int number)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
}

int main(void)
{
    long image = getauxval(AT_PHDR) & -PAGE, code = getauxval(AT_ENTRY) & -PAGE, all = 1 << 22;
    FAILS(SYS_munmap, image + 1, all);
    FAILS(SYS_munmap, image, -(1L << 40));
    FAILS(SYS_mprotect, code + 1, PAGE, WRITABLE);
    FAILS(SYS_mprotect, code, PAGE, WRITABLE | 1 << 12);
    FAILS(SYS_mprotect, image - PAGE, all, WRITABLE);
    FAILS(SYS_pkey_mprotect, code, PAGE, WRITABLE, 99);
    FAILS(SYS_mmap, code, PAGE, WRITABLE, MAP_PRIVATE | MAP_FIXED, -1, 0);
    FAILS(SYS_mremap, NOWHERE * PAGE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code);
    FAILS(SYS_madvise, code + 1, all, MADV_DONTNEED);
    mlock((void *)image, PAGE);
    FAILS(SYS_madvise, image, code + PAGE - image, MADV_DONTNEED);
    munlock((void *)image, PAGE);

    for (long handler = PAGE; handler < 2 * PAGE; handler++)
        syscall(SYS_rt_sigaction, SIGKILL, (long[4]){handler}, NULL, sizeof(long));
    FAILS(SYS_rt_sigaction, SIGUSR1, NOWHERE, NULL, sizeof(long));
    FAILS(SYS_sigaltstack, &(stack_t){.ss_size = 1}, NULL);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);

    FAILS(SYS_arch_prctl, ARCH_SET_GS, -1L);
    FAILS(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NOWHERE);
    FAILS(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NOWHERE);
    FAILS(SYS_clone, CLONE_THREAD, 0, 0, 0, 0);
    FAILS(SYS_execve, "/no/such/program", NULL, NULL);
    FAILS(SYS_setrlimit, RLIMIT_AS, &(struct rlimit){2 << 20, 1 << 20});
    FAILS(SYS_setrlimit, RLIMIT_AS, NOWHERE);

    refuse(SYS_madvise);
    FAILS(SYS_madvise, image, code + PAGE - image, MADV_DONTNEED);
    refuse(SYS_arch_prctl);
    FAILS(SYS_arch_prctl, ARCH_SET_GS, code);
}
