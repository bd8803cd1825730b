/* Each case runs functions named probed_*, in a way that the probes of blocks must stand up to. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "keep.h"

/* More than have counters of their own. */
#define THREADS 40
#define ROUNDS 20000
#define SIGNALS 2000

KEEP static unsigned helper(unsigned n)
{
    WORK();
    return n + 1;
}

/* Its blocks depend on nothing but `rounds`. */
KEEP static unsigned probed_mix(unsigned rounds)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < rounds; i++) {
        switch (i * 7 % 11) {
        case 0:
            sum += helper(i);
            break;
        case 1:
            sum ^= i;
            break;
        case 2:
            sum *= 3;
            break;
        case 3:
            sum -= helper(helper(i));
            break;
        case 4:
            sum = ~sum;
            break;
        case 5:
            for (unsigned k = 0; k < i % 200; k++)
                WORK();
            break;
        default:
            sum += 5;
        }
    }
    return sum;
}

static pthread_barrier_t all_started;

static void *work(void *unused)
{
    pthread_barrier_wait(&all_started);
    probed_mix(ROUNDS);
    return unused;
}

static unsigned threads(void)
{
    pthread_t all[THREADS];
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
    return THREADS;
}

static unsigned forks(void)
{
    pid_t child = fork();
    probed_mix(ROUNDS);
    if (!child)
        _exit(0);
    wait(NULL);
    return 2;
}

static volatile unsigned signals_seen;

static void on_alarm(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    if (signals_seen < SIGNALS && ++signals_seen % 500 == 0)
        probed_mix(ROUNDS);
}

static unsigned storm(void)
{
    unsigned calls = SIGNALS / 500;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (unsigned expected = probed_mix(ROUNDS); calls++, signals_seen < SIGNALS;)
        if (probed_mix(ROUNDS) != expected)
            abort();
    return calls;
}

/* Each label names the block that starts there. */
int probed_load(const int *pointer);
extern const char recovered[];
__asm__(".text; .globl probed_load, loading, loaded, recovered, unannounced, finished\n"
        ".type probed_load, @function\n"
        "probed_load: .cfi_startproc; mov $7, %eax; cmp $1, %rdi; jz unannounced\n"
        "loading:     add $0, %eax; mov (%rdi), %eax\n"
        "             cmp $99, %eax; jz recovered\n"
        "loaded:      add $1000, %eax; jmp finished\n"
        "unannounced: add $3000, %eax; jmp finished\n"
        "recovered:   add $2000, %eax\n"
        "finished:    add $0, %eax; ret; .cfi_endproc; .size probed_load, . - probed_load\n"
        ".section .rodata; .globl to_unannounced; to_unannounced: .long unannounced - probed_load\n"
        ".text");
extern const int to_unannounced;

static const char *way_out;
static sigjmp_buf escape;

static void on_fault(int number, siginfo_t *info, void *context)
{
    const int load_size = 2;
    greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    (void)number, (void)info;
    if (strcmp(way_out, "skip") == 0)
        *pc += load_size;
    else if (strcmp(way_out, "recover") == 0)
        *pc = (greg_t)recovered;
    else if (strcmp(way_out, "stray") == 0)
        *pc = (greg_t)probed_load + to_unannounced;
    else
        siglongjmp(escape, 1);
}

static unsigned fault(const char *name)
{
    way_out = name;
    if (strcmp(name, "crash") != 0)
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
                  NULL);
    return sigsetjmp(escape, 1) ? 0 : probed_load(NULL);
}

/* Nothing may write through the program's own GS. */
KEEP static unsigned probed_setter(void)
{
    static char own[4096];
    unsigned sum = probed_mix(100);
    syscall(SYS_arch_prctl, ARCH_SET_GS, own);
    sum += probed_mix(100);
    for (size_t i = 0; i < sizeof own; i++)
        sum += ((volatile char *)own)[i];
    return sum;
}

KEEP static long probed_forker(void)
{
    long child = SYS_fork;
    __asm__ volatile("syscall" : "+a"(child) : : "rcx", "r11", "memory");
    if (!child)
        _exit(0);
    return wait(NULL) == child;
}

int main(int count, char **arguments)
{
    const char *name = count > 1 ? arguments[1] : "";
    unsigned result = strcmp(name, "once") == 0      ? (probed_mix(ROUNDS), 1)
                      : strcmp(name, "threads") == 0 ? threads()
                      : strcmp(name, "forks") == 0   ? forks()
                      : strcmp(name, "storm") == 0   ? storm()
                      : strcmp(name, "gs") == 0      ? probed_setter()
                      : strcmp(name, "raw") == 0     ? probed_forker()
                                                     : fault(name);
    printf("%u\n", result);
    return 0;
}
