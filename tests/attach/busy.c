/* A process with threads in every state that an attach can find: running tiny functions, in signal
 * handlers, asleep in system calls, and being born. Each checks its own results. It takes commands
 * on stdin, and answers each with a line. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OPAQUE __attribute__((noipa))
#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "not so: %s\n", #condition), _exit(1)))
#define TIMER_VALUE 77

static volatile long sink;

long short_steps(long value);
__asm__(".text\n.globl short_steps\n.p2align 4\n.type short_steps, @function\n"
        "short_steps: .cfi_startproc\n"
        "  push %rdi; pause; pop %rax; pause; add $1, %rax; pause; ret\n"
        ".cfi_endproc\n.size short_steps, . - short_steps\n");

OPAQUE static long leaf(long value)
{
    return value * 3 + 1;
}

OPAQUE static long tiny(long value)
{
    return value + 1;
}

OPAQUE static void *spin(void *unused)
{
    for (long i = 0;; i++) {
        CHECK(short_steps(i) == i + 1);
        if (i % 4096 == 0)
            usleep(100);
    }
    return unused;
}

OPAQUE static void on_timer(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGRTMIN && context && info->si_code == SI_TIMER &&
          info->si_value.sival_int == TIMER_VALUE);
    for (int i = 0; i < 200; i++)
        sink = short_steps(i);
}

OPAQUE static void *poll_for_ever(void *unused)
{
    struct epoll_event event;
    CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) == 1);
    return unused;
}

OPAQUE static void *wait_for_ever(void *unused)
{
    int word = 0;
    CHECK(syscall(SYS_futex, &word, 0, 0, NULL) == 1);
    return unused;
}

OPAQUE static void on_parking(int number)
{
    wait_for_ever(NULL);
    sink = number;
}

OPAQUE static void *park_in_handler(void *unused)
{
    raise(SIGUSR1);
    return unused;
}

OPAQUE static void *newborn(void *value)
{
    return (void *)short_steps((long)value);
}

OPAQUE static void *give_birth(void *unused)
{
    for (long i = 0;; i++) {
        pthread_t thread;
        void *result;
        CHECK(!pthread_create(&thread, NULL, newborn, (void *)i) && !pthread_join(thread, &result));
        CHECK((long)result == i + 1 && !usleep(100));
    }
    return unused;
}

static void start(void *(*run)(void *))
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, run, NULL));
}

static void start_threads(void)
{
    sigset_t timer_only;
    sigemptyset(&timer_only);
    sigaddset(&timer_only, SIGRTMIN);
    start(spin);
    pthread_sigmask(SIG_BLOCK, &timer_only, NULL);
    start(poll_for_ever);
    start(wait_for_ever);
    start(park_in_handler);
    start(give_birth);
    timer_t timer;
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_signo = SIGRTMIN, .sigev_value.sival_int = TIMER_VALUE},
                 &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 300000}, {0, 300000}}, NULL);
}

OPAQUE static void *work(void *count)
{
    for (long i = 0; i < (long)count; i++)
        CHECK(leaf(i) == i * 3 + 1);
    return NULL;
}

/* It makes no call, so no block of it is arrived at. */
OPAQUE static void *loop_for_ever(void *unused)
{
    for (long i = 0;; i++)
        if (i % 4)
            sink = i;
        else
            __builtin_ia32_pause();
    return unused;
}

OPAQUE static void rare(void)
{
    for (long i = 0; i < 3000000; i++)
        CHECK(tiny(i) == i + 1);
    sink++;
}

OPAQUE static void obey(const char *command)
{
    pthread_t thread;
    struct sigaction action;
    if (!strcmp(command, "threads\n")) {
        start_threads();
    } else if (!strcmp(command, "work\n")) {
        work((void *)1000);
    } else if (!strcmp(command, "loop\n")) {
        start(loop_for_ever);
    } else if (!strcmp(command, "heavy\n")) {
        rare();
    } else if (!strcmp(command, "thread\n")) {
        CHECK(!pthread_create(&thread, NULL, work, (void *)100) && !pthread_join(thread, NULL));
    } else if (!strcmp(command, "load\n")) {
        int (*function)(int) = dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin_function");
        CHECK(function(2) == 14);
    } else if (!strcmp(command, "fork\n")) {
        /* The child takes over. */
        if (fork())
            exit(wait(NULL) < 0);
    } else if (!strcmp(command, "exec\n")) {
        execl("/proc/self/exe", "prog", NULL);
    }
    CHECK(!sigaction(SIGRTMIN, NULL, &action) && action.sa_sigaction == on_timer);
}

OPAQUE static void serve(void)
{
    char command[32];
    do {
        printf("%d\n", getpid());
        fflush(stdout);
    } while (fgets(command, sizeof command, stdin) && (obey(command), 1));
    CHECK(!ferror(stdin));
}

int main(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO},
              NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_parking}, NULL);
    serve();
    return 0;
}
