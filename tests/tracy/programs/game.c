/* For each line of its input, draws a frame of that many sprites, and says so. */
#include <stdio.h>
#include <stdlib.h>

#define TRACED __attribute__((noinline))
#define EXIT_STATUS 3

static volatile long drawn;

TRACED static void sprite(void)
{
    drawn++;
}

TRACED static void frame(long sprites)
{
    for (long i = 0; i < sprites; i++)
        sprite();
}

int main(void)
{
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        frame(strtol(line, NULL, 10));
        printf("%ld\n", drawn);
        fflush(stdout);
    }
    return EXIT_STATUS;
}
