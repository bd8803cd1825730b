// A server's child gives up being inspected, its user (if it is root) or its namespaces, or asks
// its parent to debug it, and then loads a library and execs. What can't be traced still runs.
// build: gcc -O2 -DCHANGE='prctl(PR_SET_DUMPABLE, 0)' {src} -o {out}
// build: gcc -O2 -DCHANGE='setuid(65534)' {src} -o {out}
// build: gcc -O2 -DCHANGE='ptrace(PTRACE_TRACEME, 0, 0, 0)' {src} -o {out}
// build: gcc -O2 -DCHANGE='unshare(CLONE_NEWUSER | CLONE_NEWPID)' {src} -o {out}
// calls: leaf=2000
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
#define NOT_PERMITTED 77

static volatile long sink;
KEEP void leaf(int i)
{
    sink += i;
}
static inline void work(void)
{
    for (int i = 0; i < 1000; i++)
        leaf(i);
}

int main(void)
{
    int status;
    pid_t child = fork();
    if (!child) {
        if (CHANGE) {
            perror("the change is refused");
            exit(NOT_PERMITTED);
        }
        work();
        printf("%d\n", dlopen("libm.so.6", RTLD_NOW) != NULL);
        fflush(stdout);
        execl("/bin/sh", "sh", "-c", "/bin/echo one; exit 3", NULL);
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
        ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
    work();
    printf("%x\n", status);
    return WEXITSTATUS(status) == NOT_PERMITTED ? NOT_PERMITTED : 0;
}
