// The program sets a limit on address space, reads it back and uses nearly all of it, and so does the
// program that it runs. What is over the limit must still fail.
// build: gcc -O2 {src} -o {out}
// calls: fits=4 main=2
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

#define MEBIBYTE (1L << 20)

KEEP int fits(size_t size)
{
    void *block = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block != MAP_FAILED && !munmap(block, size);
}

int main(int argc, char **argv)
{
    struct rlimit limit = {64 * MEBIBYTE + 1, 70 * MEBIBYTE + 3};
    if (argc == 1)
        printf("set: %d\n", setrlimit(RLIMIT_AS, &limit));
    getrlimit(RLIMIT_AS, &limit);
    printf("%lu %lu\n", limit.rlim_cur, limit.rlim_max);
    printf("%d", fits(limit.rlim_cur - 4 * MEBIBYTE));
    printf(" %d\n", fits(limit.rlim_cur));
    limit.rlim_cur = limit.rlim_max;
    printf("raised: %d\n", setrlimit(RLIMIT_AS, &limit));
    fflush(stdout);
    if (argc == 1)
        execl(argv[0], argv[0], "again", NULL);
}
