/* Wants addresses that fluoro can only give up by leaving. */
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define GIBIBYTE (1UL << 30)

__attribute__((noipa)) int leaf(int x)
{
    return x * 3 + 1;
}

static int work(void)
{
    int sum = 0;
    for (int i = 0; i < 100; i++)
        sum += leaf(i);
    return sum;
}

static int uses_its_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    return mmap(NULL, limit.rlim_cur - (16 << 20), PROT_NONE, ANONYMOUS, -1, 0) != MAP_FAILED;
}

/* No room is left for stubs within a jump's reach. */
static int surrounds_its_image(void)
{
    unsigned long image = getauxval(AT_PHDR) & -4096UL, after = image + (1 << 20);
    for (unsigned long at = after; at < after + 3 * GIBIBYTE; at += 1 << 20)
        (void)!mmap((void *)at, 1 << 20, PROT_NONE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    void *below = (void *)(image - 3 * GIBIBYTE);
    return mmap(below, 3 * GIBIBYTE, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) == below;
}

static int maps_over_the_buffer(void)
{
    char line[512];
    void *start = NULL, *end = NULL;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (strstr(line, "memfd:"))
            sscanf(line, "%p-%p", &start, &end);
    return mmap(start, (char *)end - (char *)start, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) ==
           start;
}

int main(int argc, char **argv)
{
    int before = work();
    int got = !strcmp(argv[argc - 1], "limit")   ? uses_its_limit()
              : !strcmp(argv[argc - 1], "image") ? surrounds_its_image()
                                                 : maps_over_the_buffer();
    printf("%d %d %d\n", before, got, work());
    return 0;
}
