/* Calls small functions far more often than they can be timed. The first argument says how. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static volatile long sink, calls;
static _Atomic long handled;
static pthread_barrier_t all_started;

KEEP long tiny(long x)
{
    return x * 3;
}

KEEP long middle(long x)
{
    return tiny(x) + 1;
}

KEEP void rare(void)
{
    sink++;
}

KEEP void *loop(void *unused)
{
    long sum = 0;
    for (long i = 0, end = calls; i < end; i++)
        sum += middle(i);
    sink = sum;
    return unused;
}

KEEP void slow(void)
{
    usleep(100);
    sink++;
}

/* Its first call is open while the later ones make it hot. */
KEEP long visit(int is_first)
{
    long sum = 1;
    for (long i = 0; is_first && i < calls; i++)
        sum += visit(0);
    if (is_first)
        rare();
    return sum;
}

KEEP void *together(void *unused)
{
    pthread_barrier_wait(&all_started);
    loop(unused);
    pthread_barrier_wait(&all_started);
    return unused;
}

KEEP void run_threads(int count)
{
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_barrier_init(&all_started, NULL, count);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], &small, together, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

KEEP void on_alarm(int number)
{
    handled += middle(number) > 0;
}

KEEP int compare(const void *a, const void *b)
{
    sink++;
    return strcmp(*(char *const *)a, *(char *const *)b);
}

KEEP int compare_and_count(const void *a, const void *b)
{
    int order = strcoll(*(char *const *)a, *(char *const *)b);
    sink++;
    return order;
}

int main(int argc, char **argv)
{
    const char *how = argv[1];
    calls = strtol(argv[2], NULL, 10);
    if (!strcmp(how, "threads")) {
        run_threads((int)strtol(argv[3], NULL, 10));
        run_threads((int)strtol(argv[3], NULL, 10));
    } else if (!strcmp(how, "family")) {
        loop(NULL);
        pid_t child = fork();
        loop(NULL);
        if (!child)
            execl(argv[0], argv[0], "loop", argv[2], NULL);
        waitpid(child, NULL, 0);
    } else if (!strcmp(how, "signals")) {
        signal(SIGALRM, on_alarm);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
        loop(NULL);
        signal(SIGALRM, SIG_IGN);
        printf("%ld\n", handled);
    } else if (!strcmp(how, "open")) {
        sink = visit(1);
        usleep(1000);
        slow();
    } else if (!strcmp(how, "mixed")) {
        for (int i = 0; i < 10; i++) {
            loop(NULL);
            slow();
        }
    } else if (!strcmp(how, "sort")) {
        char *words[] = {"d", "a", "c", "b", "e"};
        for (long i = 0; i < calls; i++) {
            qsort(words, 5, sizeof *words, i % 2 ? compare : compare_and_count);
            getppid();
        }
    } else {
        loop(NULL);
        if (!strcmp(how, "killed"))
            raise(SIGKILL);
    }
    return argc < 3;
}
