/* Calls with every kind of argument. Prints what they return, so a changed register would show. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")
#define PAGE 4096

struct pair {
    double real;
    int whole;
};

struct large {
    long words[5];
};

/* Half of it has the class of an integer, so it is returned in memory. */
union overlay {
    long double wide;
    int whole;
};

/* The field reaches into the second word, which is then an integer's too. */
struct __attribute__((packed)) straddling {
    char before[7];
    unsigned field : 16;
};

KEPT long integers(int8_t a, uint16_t b, int c, unsigned d, long e, bool f, char g, uint64_t h)
{
    return a + b + c + (long)d + e + f + g + (long)(h & 1);
}

KEPT float reals(float a, int n, double b, double c, double d, double e, double f, double g,
                 double h, double i)
{
    return (float)(a + n + b + c + d + e + f + g + h + i);
}

KEPT const char *text(const char *string)
{
    USE(string);
    return string;
}

KEPT void bytes(const void *data, int size)
{
    USE(data);
    USE(size);
}

KEPT struct large aggregates(struct pair pair, struct large large, long double wide, int n,
                             double x)
{
    large.words[0] += pair.whole + n + (long)(pair.real + x + wide);
    return large;
}

KEPT union overlay overlaid(int n)
{
    return (union overlay){.whole = n};
}

KEPT int straddled(struct straddling bits, int n)
{
    return bits.field + n;
}

KEPT int twice(int n)
{
    USE(n);
    return 2 * n;
}

KEPT int forward(int n)
{
    return twice(n + 1);
}

KEPT int variadic(const char *format, ...)
{
    return *format;
}

static void call_each(void)
{
    printf("%ld\n", integers(-1, 65535, -3, 4000000000U, -5, true, '\n', UINT64_MAX));
    printf("%g\n", reals(0.1F, 7, 0.25, 3, 4, 5, 6, 7, 8, -1.5));
    printf("%ld\n", aggregates((struct pair){1, 2}, (struct large){{3}}, 4, 5, 6.5).words[0]);
    printf("%d %d\n", overlaid(11).whole, straddled((struct straddling){.field = 0x1200}, 12));
    printf("%d %d\n", forward(20), variadic("%d", 1));
    text("a \"b\"\n\x1b[0m é \xff");
    bytes("ab\0\xff-", 4);
}

static void pass_bad_pointers(void)
{
    char *pages = mmap(NULL, 2L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *edge = pages + PAGE;
    memset(pages, 'x', PAGE);
    mprotect(edge, PAGE, PROT_NONE);
    text(NULL);
    text((char *)8);
    text((char *)-1);
    text(pages);
    text(edge - 3);
    bytes(edge - 2, 6);
    bytes(pages, -1);
    bytes((char *)8, 0);
    edge[-1] = 0;
    text(edge - 3);
}

static void *flicker(void *page)
{
    for (;;) {
        mprotect(page, PAGE, PROT_NONE);
        mprotect(page, PAGE, PROT_READ);
    }
}

static void race(void)
{
    char *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, flicker, page);
    for (int i = 0; i < 50000; i++)
        bytes(page, 128);
}

static void on_alarm(int signal)
{
    twice(-signal);
}

static void weather_signals(void)
{
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; i < 50000; i++)
        twice(i);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void confine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    text((char *)8);
}

/* For a recorder that attaches. */
static void serve(void)
{
    char line[64] = "";
    do
        dprintf(1, "%d\n", twice((int)strlen(text(line))));
    while (fgets(line, sizeof line, stdin));
}

int main(int argc, char **argv)
{
    static void (*const scenes[])(void) = {
        ['e'] = call_each,       ['b'] = pass_bad_pointers, ['r'] = race,
        ['s'] = weather_signals, ['c'] = confine,           ['a'] = serve};
    scenes[argc > 1 ? *argv[1] : 'e']();
    return 0;
}
