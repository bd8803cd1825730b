/* A timer's handler switches between green threads, so some are always suspended, anywhere. A real
 * thread keeps replacing a handler, and checks the one that it gets back. It answers each line. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define OPAQUE __attribute__((noipa))
#define GREEN_THREADS 16
#define STACK_SIZE (1 << 17)

static ucontext_t contexts[GREEN_THREADS];
static volatile long turns;
static sigset_t timer;

static void fail(const char *what)
{
    fputs(what, stderr);
    _exit(1);
}

OPAQUE static long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

OPAQUE static void preempt(int number __attribute__((unused)))
{
    long was = turns++;
    swapcontext(&contexts[was % GREEN_THREADS], &contexts[(was + 1) % GREEN_THREADS]);
}

OPAQUE static void compute(void)
{
    pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
    while (fibonacci(12) == 144)
        continue;
    fail("a wrong result\n");
}

OPAQUE static void first(int number __attribute__((unused)))
{
}

OPAQUE static void second(int number __attribute__((unused)))
{
}

static void *replace_handlers(void *unused)
{
    (void)signal(SIGUSR1, first);
    while (signal(SIGUSR1, second) == first && signal(SIGUSR1, first) == second)
        continue;
    fail("a foreign handler\n");
    return unused;
}

/* Once every green thread has run again. */
static void *answer(void *unused)
{
    char line[16];
    do {
        for (long since = turns; turns <= since + GREEN_THREADS;)
            usleep(1000);
        printf("%d\n", getpid());
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    _exit(0);
    return unused;
}

int main(int count, char **words __attribute__((unused)))
{
    pthread_t thread;
    sigaddset(&timer, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = preempt, .sa_flags = SA_RESTART}, NULL);
    pthread_create(&thread, NULL, answer, NULL);
    if (count > 1)
        pthread_create(&thread, NULL, replace_handlers, NULL);
    for (int i = 0; i < GREEN_THREADS; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){malloc(STACK_SIZE), 0, STACK_SIZE};
        makecontext(&contexts[i], compute, 0);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    setcontext(contexts);
}
