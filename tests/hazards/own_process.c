// What a program sees of itself stays the same: descriptor numbers, environment,
// arguments, signal dispositions, threads and children, before and after traced calls.
// build: gcc -O2 {src} -o {out}
// build: gcc -O2 -static {src} -o {out}
// calls: inspect=2 entries=4 leaf=200000
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

extern char **environ;
KEEP long leaf(long x)
{
    return x & 5;
}

KEEP int entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = -2;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

KEEP void inspect(void)
{
    unsigned long hash = 0, variables = 0, changed = 0;
    char path[4096] = "";
    printf("next descriptor %d\n", open("/dev/null", O_RDONLY));
    printf("open descriptors %d\n", entries("/proc/self/fd"));
    printf("threads %d\n", entries("/proc/self/task"));
    printf("has children %d\n", waitpid(-1, NULL, WNOHANG) >= 0);
    printf("loader variables %d %d\n", !!getenv("LD_PRELOAD"), !!getenv("LD_AUDIT"));
    for (char **entry = environ; *entry; entry++, variables++)
        for (char *c = *entry; *c; c++)
            hash = hash * 131 + *c;
    printf("environment %lu %lx\n", variables, hash);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        changed |= (unsigned long)(action.sa_handler != SIG_DFL) << number;
    }
    printf("dispositions %lx\n", changed);
    if (readlink("/proc/self/exe", path, sizeof path - 1) > 0)
        puts(strrchr(path, '/'));
}

int main(int argc, char **argv)
{
    long sum = 0;
    printf("%d %s\n", argc, argv[0]);
    inspect();
    for (long i = 0; i < 200000; i++)
        sum += leaf(i);
    inspect();
    printf("%ld\n", sum);
}
