/* Things that stepping could upset. `cases NAME` calls stepped_NAME, and prints what it found. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
#define TRAP_FLAG 0x100
#define PAGE 4096
#define STACK_SIZE 65536

static volatile long sink, handled;

/* Tests count its blocks. */
KEEP static void counted(long n)
{
    if (n & 1)
        handled += 0;
    sink = n;
}

/* It runs only when the stepped call is over. */
KEEP static void afterwards(void)
{
    sink++;
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

KEEP static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    handled += 1 + (((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] & TRAP_FLAG);
}

KEEP static long stepped_flags(void)
{
    long pushed, number = SYS_getpid;
    register long after_call __asm__("r11");
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; mov (%%rsp), %0; popfq; lea 128(%%rsp), %%rsp"
                     : "=r"(pushed));
    __asm__ volatile("syscall" : "+a"(number), "=r"(after_call) : : "rcx");
    long seen = (pushed | after_call) & TRAP_FLAG;
    handle(SIGUSR1, on_signal, 0);
    raise(SIGUSR1);
    counted(0);
    return seen + handled;
}

KEEP static long stepped_mask(void)
{
    sigset_t all, before, now, but_one;
    struct epoll_event event;
    sigfillset(&all);
    but_one = all;
    sigdelset(&but_one, SIGUSR1);
    handle(SIGTRAP, on_signal, 0);
    handle(SIGUSR1, on_signal, 0);
    sigprocmask(SIG_BLOCK, &all, &before);
    raise(SIGUSR1);
    sigsuspend(&but_one);
    raise(SIGUSR1);
    epoll_pwait(epoll_create1(0), &event, 1, -1, &but_one);
    sigprocmask(SIG_SETMASK, &before, &now);
    raise(SIGTRAP);
    __asm__ volatile("int3");
    counted(0);
    return 10 * handled + sigismember(&now, SIGTRAP);
}

static void every(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static volatile long ticks;

KEEP static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    ticks++;
}

/* Each signal comes at another instruction, in a round after the one before. */
static void *pester(void *thread)
{
    for (unsigned seed = 1; !handled; usleep(rand_r(&seed) % 400)) {
        long before = ticks;
        pthread_kill(*(pthread_t *)thread, SIGUSR2);
        while (ticks == before && !handled)
            usleep(200);
        for (before = sink; sink == before && !handled;)
            usleep(200);
    }
    return NULL;
}

KEEP static long odd_or_even(long n)
{
    return n & 1 ? n / 3 : handled;
}

KEEP static long stepped_storm(void)
{
    long sum = 0;
    for (sink = 0; sink < 100; sink++)
        sum += odd_or_even(sink);
    return sum;
}

static long storm(void)
{
    pthread_t self = pthread_self(), other;
    handle(SIGUSR2, on_tick, 0);
    pthread_create(&other, NULL, pester, &self);
    long sum = stepped_storm();
    handled = 1;
    pthread_join(other, NULL);
    return sum;
}

/* A stepped handler takes far longer than this timer's period. */
KEEP static long stepped_timer(void)
{
    handle(SIGALRM, on_tick, SA_RESTART);
    every(200);
    for (long i = 0; i < 20; i++)
        counted(getppid());
    while (!ticks)
        continue;
    every(0);
    return 0;
}

static sigjmp_buf escape;

KEEP static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    if (!info->si_addr)
        siglongjmp(escape, 1);
    mprotect(info->si_addr, PAGE, PROT_READ);
}

KEEP static long load(const volatile long *address)
{
    return *address; /* NOLINT: it is meant to fault */
}

KEEP static long stepped_fault(void)
{
    long value = load(mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    counted(value);
    return load(NULL) + 1;
}

/* The handler's stack lies above the stepped call's. */
static long fault(void)
{
    char stack[STACK_SIZE];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    handle(SIGSEGV, on_fault, SA_ONSTACK);
    return sigsetjmp(escape, 1) ? 7 : stepped_fault();
}

static int pipe_ends[2];

KEEP static void on_alarm(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    every(0);
    handled += write(pipe_ends[1], "", 1);
}

KEEP static long stepped_restart(void)
{
    char byte;
    struct epoll_event event;
    if (pipe(pipe_ends))
        abort();
    handle(SIGALRM, on_alarm, SA_RESTART);
    every(100000);
    long got = read(pipe_ends[0], &byte, 1);
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    long ready = epoll_wait(epoll_create1(0), &event, 1, 150);
    counted(0);
    return 10 * got + ready;
}

KEEP static void *stepped_worker(void *argument)
{
    for (long i = 0; i < 10; i++)
        counted(i);
    return argument;
}

KEEP static long stepped_threads(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, stepped_worker, NULL);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    counted(0);
    return 0;
}

KEEP static long stepped_children(void)
{
    int forked, spawned;
    if (!fork())
        _exit(stepped_worker(NULL) ? 0 : 3);
    wait(&forked);
    if (!vfork()) /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
        _exit(execl("/bin/false", "false", NULL));
    wait(&spawned);
    counted(0);
    return forked + spawned;
}

KEEP static long stepped_exec(void)
{
    execl("/nonexistent", "nothing", NULL);
    counted(0);
    return execl("/bin/echo", "echo", "replaced", NULL);
}

KEEP static long stepped_stop(void)
{
    for (long i = 0; i < 100; i++)
        counted(i);
    return raise(SIGSTOP);
}

/* A child stops and continues us all the while. */
static long stop(void)
{
    volatile int *is_over =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid(), child = fork();
    for (; !child && !*is_over && !kill(parent, SIGSTOP); usleep(2000)) {
        usleep(500);
        kill(parent, SIGCONT);
    }
    if (!child)
        _exit(0);
    long result = stepped_stop();
    *is_over = 1;
    waitpid(child, NULL, 0);
    return result;
}

static ucontext_t caller, coroutine;

KEEP static void in_coroutine(void)
{
    counted(0);
    swapcontext(&coroutine, &caller);
    counted(1);
}

KEEP static long stepped_coroutine(void)
{
    swapcontext(&caller, &coroutine);
    swapcontext(&caller, &coroutine);
    counted(2);
    return 0;
}

/* Its stack lies above the stepped call's, too. */
static long with_coroutine(void)
{
    char stack[STACK_SIZE];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    long result = stepped_coroutine();
    coroutine.uc_stack.ss_sp = NULL;
    return result;
}

KEEP static long stepped_generated(void)
{
    /* xor eax, eax; 1: add eax, 2; dec edi; jnz 1b; ret */
    static const uint8_t loop[] = {0x31, 0xc0, 0x83, 0xc0, 0x02, 0xff, 0xcf, 0x75, 0xf9, 0xc3};
    static const uint8_t constant[] = {0xb8, 100, 0, 0, 0, 0xc3}; /* mov eax, 100; ret */
    void *page =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int (*function)(int) = (int (*)(int))page;
    memcpy(page, loop, sizeof loop);
    long sum = function(5);
    memcpy(page, constant, sizeof constant);
    return sum + function(0);
}

KEEP static long stepped_repeat(void)
{
    static char bytes[20000];
    char *to = bytes;
    size_t left = sizeof bytes;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(left) : "a"(5) : "memory");
    counted(0);
    return bytes[sizeof bytes - 1];
}

KEEP static long stepped_recursion(long depth)
{
    long below = depth ? stepped_recursion(depth - 1) : 0;
    counted(depth);
    return below + 1;
}

static long recursion(void)
{
    return stepped_recursion(9);
}

/* Too short for a jump, and with none to spare around it. */
__asm__(".text\n.p2align 4\n.skip 160, 0x50\nret\n"
        ".type refused, @function\nrefused: ret\n.size refused, 1\n"
        ".type neighbour, @function\nneighbour: ret\n.size neighbour, 1\n"
        ".skip 160, 0x50\nret");
void refused(void);

static int by_value(const void *left, const void *right)
{
    counted(0);
    return *(const int *)left - *(const int *)right;
}

KEEP static long stepped_anywhere(void)
{
    int numbers[] = {2, 1};
    struct timespec now;
    void (*volatile pointer)(void) = refused;
    qsort(numbers, 2, sizeof *numbers, by_value);
    clock_gettime(CLOCK_MONOTONIC, &now);
    pointer();
    return numbers[0];
}

KEEP static long stepped_load(void)
{
    void *library = dlopen("./plugin.so", RTLD_NOW);
    return ((long (*)(long))dlsym(library, "plugged"))(4);
}

KEEP static void on_own_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (++handled == 3)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

KEEP static long stepped_own_flag(void)
{
    handle(SIGTRAP, on_own_trap, 0);
    __asm__ volatile("lea -128(%rsp), %rsp; pushfq; orq $0x100, (%rsp); popfq; nop; nop; nop; nop;"
                     "nop; nop; nop; nop; lea 128(%rsp), %rsp");
    return handled;
}

KEEP static long stepped_unhandled(void)
{
    struct sigaction action;
    sigaction(SIGTRAP, NULL, &action);
    if (action.sa_handler == SIG_DFL)
        __asm__ volatile("int3");
    return 0;
}

/* Is at work until its input ends. */
KEEP static long stepped_until_told(void)
{
    long sum = 0;
    for (struct pollfd input = {.events = POLLIN}; !poll(&input, 1, 0); sum = 0) {
        /* After this, the kernel would take the trap flag for the program's own. */
        __asm__ volatile("lea -128(%rsp), %rsp; pushf; popf; lea 128(%rsp), %rsp");
        for (long i = 0; i < 100; i++)
            sum += odd_or_even(i);
    }
    return sum + handled;
}

/* The same, where each step is one at which the trap flag is hardest to be rid of. */
KEEP static long stepped_on_edges(void)
{
    sigset_t all, before;
    sigfillset(&all);
    for (struct pollfd input = {.events = POLLIN}; !poll(&input, 1, 0);) {
        sigprocmask(SIG_BLOCK, &all, &before);
        __asm__ volatile(".rept 20; mov $39, %%eax; syscall; .endr" ::: "rax", "rcx", "r11");
        sigprocmask(SIG_SETMASK, &before, NULL);
        __asm__ volatile("lea -128(%rsp), %rsp; .rept 40; pushf; popf; .endr; lea 128(%rsp), %rsp");
    }
    return handled;
}

static long until_told(void)
{
    if (getenv("HANDLES_TRAPS"))
        handle(SIGTRAP, on_signal, 0);
    printf("%d\n", getpid());
    fflush(stdout);
    if (getenv("WAITS_FIRST")) {
        char byte;
        sink = read(STDIN_FILENO, &byte, 1);
    }
    return getenv("ON_EDGES") ? stepped_on_edges() : stepped_until_told();
}

KEEP static long stepped_sequence(void)
{
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    __asm__ volatile(".pushsection .data; .balign 32; 3: .long 0, 0; .quad 1f, 2f - 1f, 4f;"
                     ".popsection;"
                     "0: lea 3b(%%rip), %%rax; mov %%rax, %0;"
                     "1: nop; nop; nop; 2: jmp 5f;"
                     ".long 0x53053053; 4: jmp 0b; 5:"
                     : "=m"(area->rseq_cs)
                     :
                     : "rax");
    return __rseq_size > 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        long (*run)(void);
    } cases[] = {
        {"flags", stepped_flags},
        {"mask", stepped_mask},
        {"storm", storm},
        {"timer", stepped_timer},
        {"fault", fault},
        {"restart", stepped_restart},
        {"threads", stepped_threads},
        {"children", stepped_children},
        {"exec", stepped_exec},
        {"stop", stop},
        {"coroutine", with_coroutine},
        {"generated", stepped_generated},
        {"repeat", stepped_repeat},
        {"recursion", recursion},
        {"anywhere", stepped_anywhere},
        {"load", stepped_load},
        {"own_flag", stepped_own_flag},
        {"unhandled", stepped_unhandled},
        {"until_told", until_told},
        {"sequence", stepped_sequence},
    };
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            printf("%ld\n", cases[i].run());
    afterwards();
    return 0;
}
