// Under a seccomp filter that kills on anything but what the program itself calls, it starts
// threads and processes, takes signals and execs.
// build: gcc -O2 -pthread -static {src} -o {out}
// calls: work=3 leaf=900000 on_signal=1
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
#define FORBID(call)                                                                               \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static volatile unsigned sink;
KEEP void leaf(int i)
{
    sink += i;
}
KEEP void on_signal(int number)
{
    write(1, "signalled\n", 10);
}
KEEP void *work(void *unused)
{
    for (int i = 0; i < 300000; i++)
        leaf(i);
    return NULL;
}

int main(int argc, char **argv)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        FORBID(gettid),
        FORBID(getppid),
        FORBID(prctl),
        FORBID(open),
        FORBID(tgkill),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    pthread_t thread;
    int status;
    if (argc > 1)
        return puts("replaced") < 0;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
          &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    if (!fork())
        _exit(work(NULL) != NULL);
    wait(&status);
    signal(SIGUSR1, on_signal);
    kill(getpid(), SIGUSR1);
    work(NULL);
    printf("%d\n", status);
    fflush(stdout);
    execv(argv[0], (char *[]){argv[0], "again", NULL});
}
