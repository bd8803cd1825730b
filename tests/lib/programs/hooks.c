#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "scenario.h"

static volatile long sink;

OPAQUE long work_leaf(long value);
OPAQUE long work_loop(long count);
OPAQUE double work_floats(double a, double b);
OPAQUE long double work_long_double(long double a);

long work_leaf(long value)
{
    return value * 3 + 1;
}

long work_loop(long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += work_leaf(i);
    return sum;
}

double work_floats(double a, double b)
{
    return a * 2 + b;
}

long double work_long_double(long double a)
{
    return a * 3;
}

/* One-byte instructions, so that a thread is often in the middle of the jump that replaces them;
 * and a system call in that place. */
long short_steps(long value);
long blocking_read(int fd, void *bytes, size_t size);
__asm__(".text\n"
        ".globl short_steps, blocking_read\n"
        ".p2align 4\n.type short_steps, @function\n"
        "short_steps: .cfi_startproc\n"
        "  push %rdi; pause; pop %rax; pause; add $1, %rax; pause; ret\n"
        ".cfi_endproc\n.size short_steps, . - short_steps\n"
        ".p2align 4\n.type blocking_read, @function\n"
        "blocking_read: .cfi_startproc\n"
        "  xor %eax, %eax; syscall; add $1, %rax; sub $1, %rax; ret\n"
        ".cfi_endproc\n.size blocking_read, . - blocking_read\n");

/* Under record, the planner leaves code alone that it sees being read. */
OPAQUE static unsigned char *bytes_of(long (*function)(long))
{
    return (unsigned char *)function;
}

static void by_address(void)
{
    unsigned char before[16];
    memcpy(before, bytes_of(work_loop), sizeof before);
    CHECK(!fluoro_start(NULL));
    work_loop(1);
    CHECK(!fluoro_install_at((void *)work_loop, "Game::Loop"));
    CHECK(work_loop(10) == 145);
    CHECK(!fluoro_install_at((void *)work_leaf, NULL));
    CHECK(work_loop(10) == 145);
    CHECK(!fluoro_uninstall_at((void *)work_loop));
    CHECK(work_loop(10) == 145);
    CHECK(!fluoro_uninstall_at((void *)work_leaf));
    CHECK(work_loop(10) == 145);
    CHECK(!memcmp(before, bytes_of(work_loop), sizeof before));
}

static void refusals(void)
{
    static char data[8];
    void *generated = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char before[16];
    memcpy(before, bytes_of(work_loop), sizeof before);
    CHECK(fluoro_install_at(NULL, "x") == -EINVAL && last_error_says("not in the code"));
    CHECK(fluoro_install_at(data, "x") == -EINVAL);
    CHECK(fluoro_install_at(generated, "x") == -EINVAL);
    CHECK(fluoro_install_at(bytes_of(work_loop) + 1, "x") == -EINVAL && last_error_says("inside"));
    CHECK(fluoro_install_at((void *)fluoro_stop, "x") == -ENOTSUP);
    CHECK(fluoro_uninstall_at((void *)work_loop) == -ENOENT && last_error_says("not hooked"));
    CHECK(fluoro_install_matching("work_lop", NULL, NULL) == -ENOENT &&
          last_error_says("work_loop"));
    CHECK(fluoro_install_matching("*", "libnothing*", NULL) == -ENOENT);
    CHECK(!memcmp(before, bytes_of(work_loop), sizeof before));
    CHECK(!fluoro_install_at((void *)work_loop, "x"));
    CHECK(fluoro_install_at((void *)work_loop, "y") == -EEXIST && last_error_says("already"));
}

OPAQUE static long inspected(long value)
{
    return work_leaf(value) + work_leaf(value + 1);
}

static void looked_at(void)
{
    unsigned char before[16];
    memcpy(before, (void *)inspected, sizeof before);
    CHECK(!fluoro_start(NULL) && fluoro_install_at((char *)inspected + 1, NULL) == -EINVAL);
    CHECK(!fluoro_install_at((void *)inspected, NULL) && inspected(1) == 11);
    CHECK(!fluoro_uninstall_at((void *)inspected) &&
          !memcmp(before, (void *)inspected, sizeof before));
}

OPAQUE static void unhooks_itself(void)
{
    CHECK(!fluoro_uninstall_at((void *)unhooks_itself));
    sink = work_leaf(1);
}

static void unhooked_while_open(void)
{
    CHECK(!fluoro_start(NULL) && !fluoro_install_at((void *)unhooks_itself, NULL) &&
          !fluoro_install_at((void *)work_leaf, NULL));
    unhooks_itself();
}

static void all_or_none(void)
{
    unsigned char *taken = bytes_of(work_leaf), before[16];
    memcpy(before, bytes_of(work_loop), sizeof before);
    CHECK(!mprotect(taken - (size_t)taken % 4096, 1, PROT_READ | PROT_WRITE | PROT_EXEC));
    unsigned char own = *taken;
    *taken = 0xcc;
    size_t count = 9;
    CHECK(fluoro_install_matching("work_*", NULL, &count) == -EBUSY && last_error_says("differs"));
    CHECK(!count && !memcmp(before, bytes_of(work_loop), sizeof before));
    *taken = own;
    CHECK(!fluoro_install_matching("work_*", NULL, &count) && count == 4);
}

static void by_pattern(void)
{
    size_t count;
    CHECK(!fluoro_install_matching("work_l*", NULL, &count) && count == 3);
    work_loop(3);
    CHECK(!fluoro_start(NULL));
    CHECK(!fluoro_install_matching("getppid", "libc.so*", &count) && count == 1);
    work_loop(5);
    sink = getppid();
    CHECK(!fluoro_uninstall_matching(NULL, "*", &count) && count == 4);
    work_loop(7);
}

static jmp_buf way_out;

OPAQUE static void jumps_out(void)
{
    longjmp(way_out, 1);
}

static void skipped(void)
{
    CHECK(!fluoro_start(NULL) && !fluoro_install_at((void *)jumps_out, NULL) &&
          !fluoro_install_at((void *)getppid, NULL));
    if (!setjmp(way_out))
        jumps_out();
    FLUORO_ZONE("after");
    sink = getppid();
}

static void whole_libc(void)
{
    size_t count;
    CHECK(!fluoro_start(NULL));
    CHECK(!fluoro_install_matching(NULL, "libc.so*", &count) && count > 1000);
    pid_t child = fork();
    if (!child)
        _exit(getppid() < 0);
    wait_for_success(child);
    printf("%.2f\n", strtod("1.5", NULL));
    CHECK(!fluoro_uninstall_matching(NULL, "libc.so*", NULL));
}

static atomic_bool is_over;

static void *run_steps(void *unused)
{
    for (long i = 0; !is_over; i++)
        CHECK(short_steps(i) == i + 1 && work_loop(2) == 5);
    return unused;
}

static void linger(int number)
{
    for (int i = 0; i < 2000 * number; i++)
        sink++;
}

static void *toggle(void *function)
{
    for (int i = 0; i < 60; i++)
        CHECK(!fluoro_install_at(function, NULL) && !fluoro_uninstall_at(function));
    return NULL;
}

static void while_running(void)
{
    pthread_t runners[2], toggler;
    sigset_t all;
    sigfillset(&all);
    for (int i = 0; i < 2; i++)
        pthread_create(&runners[i], NULL, run_steps, NULL);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    alarm_every(100, linger);
    pthread_create(&toggler, NULL, toggle, (void *)work_loop);
    toggle((void *)short_steps);
    pthread_join(toggler, NULL);
    is_over = true;
    for (int i = 0; i < 2; i++)
        pthread_join(runners[i], NULL);
}

static int ends[2];
static atomic_int reader;

static bool reader_is_blocked(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", reader);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    char call[32] = "", expected[32];
    snprintf(expected, sizeof expected, "%d 0x%x ", SYS_read, ends[0]);
    bool is_blocked = fgets(call, sizeof call, file) && strstr(call, expected) == call;
    fclose(file);
    return is_blocked;
}

static void *read_one(void *unused)
{
    char byte = 0;
    reader = gettid();
    CHECK(blocking_read(ends[0], &byte, 1) == 1 && byte == 'x');
    return unused;
}

static void in_system_call(void)
{
    pthread_t thread;
    CHECK(!pipe(ends) && !fluoro_start(NULL));
    pthread_create(&thread, NULL, read_one, NULL);
    while (!reader_is_blocked())
        usleep(1000);
    CHECK(!fluoro_install_at((void *)blocking_read, NULL));
    CHECK(write(ends[1], "xx", 2) == 2);
    pthread_join(thread, NULL);
    read_one(NULL);
}

static void hook_now(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    size_t into = registers[REG_RIP] - (greg_t)short_steps;
    if (into > 0 && into < 5 && !is_over)
        is_over = !fluoro_install_at((void *)short_steps, NULL);
}

static void in_signal_frame(void)
{
    CHECK(!fluoro_install_at((void *)work_floats, NULL));
    alarm_every(200, SIG_IGN);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = hook_now, .sa_flags = SA_SIGINFO}, NULL);
    for (long i = 0; !is_over; i++)
        CHECK(short_steps(i) == i + 1);
}

static void on_entry(void *function, void *context)
{
    printf("%s %s %.1f\n", (char *)context, function == (void *)work_leaf ? "leaf" : "other",
           work_floats(1, 1));
    fluoro_event("recursive", 9);
    errno = EDOM;
}

static void on_exit_of(void *function, void *context)
{
    (void)context;
    printf("exit %s %.1Lf\n", function == (void *)work_leaf ? "leaf" : "other",
           work_long_double(1));
}

static void on_argument(void *function, uint64_t argument, void *context)
{
    (void)context;
    if (function == (void *)work_leaf)
        printf("argument %ld\n", (long)argument);
}

static void on_event(const void *data, size_t size, void *context)
{
    (void)context;
    printf("event %.*s\n", (int)size, (const char *)data);
}

static void handlers(void)
{
    struct fluoro_handlers all = {sizeof all, "entry", on_entry, on_exit_of, on_argument, on_event};
    CHECK(!fluoro_set_handlers(&all));
    fluoro_event("early", 5);
    CHECK(!fluoro_start(NULL) && !fluoro_install_matching("work_*", NULL, NULL));
    errno = 0;
    CHECK(work_leaf(4) == 13 && errno == 0);
    CHECK(work_floats(1.25, 4) == 6.5 && work_long_double(2) == 6);
    CHECK(!fluoro_set_handlers(NULL));
    work_leaf(5);
    fluoro_event("late", 4);
}

static void in_child(void)
{
    CHECK(!fluoro_start(NULL) && !fluoro_install_at((void *)work_leaf, NULL));
    pid_t child = fork();
    if (!child) {
        work_leaf(1);
        CHECK(!fluoro_uninstall_at((void *)work_leaf) &&
              !fluoro_install_at((void *)work_loop, NULL));
        work_loop(10);
        exit(0);
    }
    wait_for_success(child);
    work_loop(2);
}

static void reloaded(void)
{
    CHECK(!fluoro_start(NULL));
    for (int i = 0; i < 3; i++) {
        void *library = dlopen("./plugin.so", RTLD_NOW);
        long (*function)(long) = (long (*)(long))dlsym(library, "plugin_function");
        CHECK(!fluoro_install_at((void *)function, NULL) && function(2) == 14);
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario all[] = {
        SCENARIO(by_address),     SCENARIO(refusals),        SCENARIO(all_or_none),
        SCENARIO(by_pattern),     SCENARIO(looked_at),       SCENARIO(unhooked_while_open),
        SCENARIO(skipped),        SCENARIO(whole_libc),      SCENARIO(while_running),
        SCENARIO(in_system_call), SCENARIO(in_signal_frame), SCENARIO(handlers),
        SCENARIO(in_child),       SCENARIO(reloaded),
    };
    return argc > 1 ? run_scenario(all, COUNT_OF(all), argv[1]) : 2;
}
