/* For each line of its input, draws a frame of that many sprites, and says so. 0 starts a thread.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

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

TRACED static void *mix(void *unused)
{
    prctl(PR_SET_NAME, "audio");
    for (;;)
        pause();
    return unused;
}

int main(void)
{
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        long sprites = strtol(line, NULL, 10);
        if (sprites)
            frame(sprites);
        else
            pthread_create(&(pthread_t){0}, NULL, mix, NULL);
        printf("%ld\n", drawn);
        fflush(stdout);
    }
    return EXIT_STATUS;
}
