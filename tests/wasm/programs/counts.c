/* A command that shows what it was given, makes a known number of calls, and ends as it is told. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, optnone))
#define GROWTH_STEPS 100
#define GROWTH_BYTES (2 << 20)

static void *volatile grown;

KEEP static int fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

KEEP static int leaf(int n)
{
    return n + 1;
}

KEEP static int branch(int (*callee)(int))
{
    return callee(leaf(0));
}

KEEP static void finish(const char *how)
{
    if (strcmp(how, "exit") == 0)
        exit(7);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "fault") == 0)
        *(volatile int *)-4 = 1;
    if (strcmp(how, "close") == 0)
        for (int fd = 3; fd < 20; fd++)
            close(fd);
    for (int i = 0; strcmp(how, "grow") == 0 && i < GROWTH_STEPS; i++)
        if (!(grown = malloc(GROWTH_BYTES)) || write(STDOUT_FILENO, "", 0) < 0)
            exit(1);
    if (strcmp(how, "read") == 0)
        getchar();
    while (strcmp(how, "spin") == 0)
        leaf(0);
}

KEEP static void copy(FILE *from)
{
    for (int byte; from && (byte = getc(from)) != EOF;)
        putchar(byte);
}

int main(int argc, char **argv)
{
    int sum = fib(15);
    for (int i = 0; i < 10; i++)
        sum += branch(leaf);
    printf("%d\n", sum);
    fflush(stdout);
    if (argc == 2) {
        finish(argv[1]);
    } else if (argc > 2) {
        for (int i = 0; i < argc; i++)
            printf("[%s]", argv[i]);
        printf("%s %s %d\n", getenv("GIVEN"), getenv("OURS"), getenv("HOME") != NULL);
        copy(stdin);
        copy(fopen("/data/note", "r"));
        fputs("to stderr\n", stderr);
    }
    return argc > 2 ? 3 : 0;
}
