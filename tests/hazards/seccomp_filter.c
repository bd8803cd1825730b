// The program confines itself to write and exit_group, then makes a million calls.
// Any other system call made on its behalf kills it.
// build: gcc -O2 {src} -o {out}
// calls: confine=1 parent=1000 leaf=1000000
// nest: main>parent>leaf
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

KEEP unsigned leaf(unsigned x)
{
    return x * 69069 + 1;
}

KEEP unsigned parent(unsigned x)
{
    for (int i = 0; i < 1000; i++)
        x = leaf(x);
    return x;
}

KEEP int confine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(void)
{
    char line[64];
    int confined = confine();
    unsigned x = 1;
    for (int i = 0; i < 1000; i++)
        x = parent(x);
    return write(1, line, sprintf(line, "confined %d, %x\n", confined, x)) < 0;
}
