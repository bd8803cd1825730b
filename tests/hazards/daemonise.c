// A daemon forks twice, calls setsid, changes directory, closes every descriptor and
// reuses the numbers. Nothing of the tracer's may be lost, or written into the new files.
// build: gcc -O2 {src} -o {out}
// calls: detach=1 serve=1 leaf=300000
// nest: serve>leaf
// never: detach>serve
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

KEEP long leaf(long x)
{
    return x % 7;
}

KEEP void detach(int report)
{
    setsid();
    if (fork())
        _exit(0);
    alarm(15);
    if (chdir("/"))
        _exit(1);
    dup2(report, 1);
    close(0);
    for (int fd = 2; fd < 1024; fd++)
        close(fd);
    syscall(SYS_close_range, 2, ~0u, 0);
}

KEEP void serve(void)
{
    long sum = 0, stray = 0;
    int files[64];
    struct stat info;
    for (int i = 0; i < 64; i++)
        files[i] = memfd_create("log", 0);
    for (long i = 0; i < 300000; i++)
        sum += leaf(i);
    for (int i = 0; i < 64; i++)
        stray += fstat(files[i], &info) ? -1 : info.st_size;
    dprintf(1, "sum %ld, descriptors %d to %d, stray bytes %ld\n", sum, files[0], files[63], stray);
}

int main(void)
{
    int ends[2];
    char c;
    if (pipe(ends))
        return 1;
    if (!fork()) {
        detach(ends[1]);
        serve();
        return 0;
    }
    close(ends[1]);
    while (read(ends[0], &c, 1) == 1)
        putchar(c);
    wait(NULL);
}
