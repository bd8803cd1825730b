/* A known number of calls into the C library, which makes many more of its own. */
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jmp_buf back;
static int comparisons;

KEPT static int compare(const void *a, const void *b)
{
    comparisons++;
    return strcmp(a, b); /* a tail call, from a callback */
}

KEPT static void *work(void *text)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return strdup(text); /* one from a thread's outermost frame */
}

KEPT static void escape(void)
{
    longjmp(back, 1);
}

KEPT static void allocate(void)
{
    for (int i = 0; i < 1000; i++) {
        char *bytes = malloc(100);
        memcpy(bytes, "some text", 10);
        bytes = realloc(bytes, strlen(bytes) + 200);
        free(bytes);
    }
}

int main(int argc, char **argv)
{
    char words[][64] = {"pear", "fig", "apple", "lime", "date"};
    pthread_t thread;
    allocate();
    qsort(words, 5, sizeof *words, compare);
    pthread_create(&thread, NULL, work, argv[0]);
    pthread_join(thread, NULL);
    if (!setjmp(back))
        escape();
    if (!fork())
        _exit(0);
    if (!vfork()) /* NOLINT: it is what is tested */
        _exit(0);
    wait(NULL);
    wait(NULL);
    printf("%d %s %.3f\n", comparisons, words[0], sin(argc));
    return 0;
}
