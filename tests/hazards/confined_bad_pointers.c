// Under a filter that kills for each way to ask whether memory is readable, it gives the kernel
// pointers that lead nowhere. The calls must fail, as they do untraced.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -DOTHER=SYS_rt_sigprocmask {src} -o {out}
// calls: on_signal=1
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define NOWHERE 8
#ifndef OTHER
#define OTHER SYS_reboot
#endif

static volatile int signals;

__attribute__((noipa)) void on_signal(int number)
{
    signals += number;
}

int main(void)
{
    struct sock_filter rules[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OTHER, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 0, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SIGUSR1, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
            &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
    long action = syscall(SYS_rt_sigaction, SIGUSR1, NOWHERE, NULL, 8) ? errno : 0;
    long child = syscall(SYS_clone3, NOWHERE, 64) ? errno : 0;
    long filter = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NOWHERE) ? errno : 0;
    signal(SIGUSR1, on_signal);
    kill(getpid(), SIGUSR1);
    printf("%ld %ld %ld %d\n", action, child, filter, signals);
}
