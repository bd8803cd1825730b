/* Does something for each option of `record` to see, once it has read a line. The line says how
 * many calls the hot functions get, and whether to hook. */
#include <fluoro.h>
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPAQUE __attribute__((noipa))
#define ROUNDS 10

static volatile long sink;

OPAQUE static long hot(long value)
{
    return value + 1;
}

OPAQUE static long hooked(long value)
{
    return value * 7 + (value >> 3);
}

OPAQUE static long shown(int value)
{
    return value * 5L + 1;
}

/* Its loop's first block runs `count` times, and no block more often. */
OPAQUE static void branchy(long count)
{
    for (long i = 0; i < count; i++) {
        if (i % 3)
            sink = hot(i);
        else
            sink = rand();
    }
}

OPAQUE static void stepped(long count)
{
    for (long i = 0; i < count; i++)
        sink = i;
}

/* The C library calls it, and it calls the C library. */
OPAQUE static int compare(const void *key, const void *item)
{
    sink = strspn(key, item);
    return 0;
}

OPAQUE static void *work(void *calls)
{
    void *(*volatile search)(const void *, const void *, size_t, size_t, __compar_fn_t) = bsearch;
    for (int round = 0; round < ROUNDS; round++) {
        for (long i = 0; i < (long)calls / ROUNDS; i++)
            sink = hot(i);
        for (long i = 0; i < (long)calls / ROUNDS / 100; i++)
            search("a", "b", 1, 1, compare);
        for (long i = 0; i < 1000; i++)
            sink = hooked(i);
        branchy(30);
        sink = shown(round);
    }
    return NULL;
}

int main(int count, char **words)
{
    long calls = 0;
    char line[64], *rest = NULL;
    if (count > 1)
        return 0;
    puts("ready");
    fflush(stdout);
    if (fgets(line, sizeof line, stdin))
        calls = strtol(line, &rest, 10);
    bool hooks = rest && strstr(rest, "hook");
    if (hooks &&
        (fluoro_install_at((void *)hooked, NULL) || fluoro_install_at((void *)branchy, NULL))) {
        puts(fluoro_last_error());
        return 1;
    }
    pthread_t thread;
    pid_t child;
    pthread_create(&thread, NULL, work, (void *)calls);
    for (int i = 0; i < 5; i++)
        if (posix_spawn(&child, words[0], NULL, NULL, (char *[]){"prog", "quit", NULL}, environ) ||
            waitpid(child, NULL, 0) != child)
            return 1;
    pthread_join(thread, NULL);
    if (hooks && fluoro_uninstall_at((void *)branchy))
        return 1;
    branchy(30);
    stepped(20);
    printf("%ld\n", hooked(5) + shown(6));
    return 0;
}
