// Each way to start a process. Calls made before a fork must not be counted twice, calls
// before an exec must not be lost, and a vfork child borrows its parent's stack and memory.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -static {src} -o {out}
// calls: work=7 leaf=7000 by_fork=1 by_vfork=1 by_spawn=1 replace=2 reap=3
// nest: main>by_vfork>reap
// never: replace>reap
// never: replace>main
// never: by_vfork>by_spawn
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

extern char **environ;
static char *self;
static volatile long sink;

KEEP void leaf(int i)
{
    sink += i;
}
KEEP void work(void)
{
    for (int i = 0; i < 1000; i++)
        leaf(i);
}
KEEP void replace(char *code)
{
    execve(self, (char *[]){self, code, NULL}, environ);
    _exit(99);
}
KEEP int reap(pid_t pid)
{
    int status;
    waitpid(pid, &status, 0);
    return status;
}

KEEP void by_fork(void)
{
    pid_t pid = fork();
    work();
    if (!pid)
        _exit(11);
    printf("fork %x\n", reap(pid));
}

KEEP void by_vfork(void)
{
    pid_t pid = vfork();
    if (!pid)
        replace("12");
    printf("vfork %x\n", reap(pid));
}

KEEP void by_spawn(void)
{
    pid_t pid;
    char *empty_environment[] = {NULL};
    posix_spawn(&pid, self, NULL, NULL, (char *[]){self, "13", NULL}, empty_environment);
    printf("spawn %x\n", reap(pid));
}

int main(int argc, char **argv)
{
    self = argv[0];
    work();
    if (argc > 1)
        return atoi(argv[1]);
    by_fork();
    by_vfork();
    by_spawn();
    work();
    printf("system %x\n", system("exit 14"));
    fflush(stdout);
    replace("15");
}
