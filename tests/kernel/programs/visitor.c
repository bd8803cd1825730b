/* Goes into the kernel in known ways, each from a function of its own. The arguments name the ways,
 * and a number sets how often. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
#define NAP_NS 100000000
#define BUSY_NS 100000000
#define THREADS 4
#define LEAST_READS 10

static long times = 1000;
static char *own_path;
static volatile long sink;

static inline __attribute__((always_inline)) long processor_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

TRACED static void asks_parent(void)
{
    sink = syscall(SYS_getppid);
}

TRACED static void asks_user(void)
{
    sink = syscall(SYS_getuid);
}

TRACED static void asks_nothing(void)
{
    sink++;
}

/* Calls so short that a clock which is off by 100 ns puts them under the wrong function. */
TRACED static void alternates(void)
{
    for (long i = 0; i < times; i++) {
        asks_parent();
        asks_nothing();
        asks_user();
        asks_nothing();
    }
}

TRACED static void naps(void)
{
    sink = nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

TRACED static void computes(void)
{
    for (long i = 0; i < times; i++)
        asks_nothing();
}

TRACED static void *spins(void *unused)
{
    for (long start = processor_ns(); processor_ns() - start < BUSY_NS;)
        for (int i = 0; i < 10000; i++)
            sink++;
    return unused;
}

TRACED static void competes(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t rival;
    pthread_create(&rival, NULL, spins, NULL);
    spins(NULL);
    pthread_join(rival, NULL);
}

/* Its records are spread over the rings of all processors. */
TRACED static void wanders(void)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (long i = 0, processor = 0; i < times; i++) {
        do
            processor = (processor + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(processor, &allowed));
        CPU_ZERO(&one);
        CPU_SET(processor, &one);
        sched_setaffinity(0, sizeof one, &one);
        asks_parent();
    }
}

TRACED static void reads(void)
{
    static char bytes[1 << 20] __attribute__((aligned(4096)));
    const char *device = getenv("DEVICE");
    int fd = device ? open(device, O_RDONLY | O_DIRECT) : open("/dev/zero", O_RDONLY);
    /* An emulator's clock runs on while its host is busy with other work. */
    for (long i = 0, start = processor_ns(); i < LEAST_READS || processor_ns() - start < BUSY_NS;
         i++)
        if (pread(fd, bytes, sizeof bytes, 0) < 0)
            exit(1);
    close(fd);
}

/* Only in the virtual machine: the module for a disk in memory. */
TRACED static void inserts(void)
{
    if (syscall(SYS_finit_module, open("/brd.ko", O_RDONLY), "", 0))
        exit(1);
}

TRACED static void *in_thread(void *unused)
{
    for (long i = 0; i < times; i++)
        asks_parent();
    return unused;
}

TRACED static void threads(void)
{
    pthread_t all[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, in_thread, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
}

TRACED static void forks(void)
{
    if (fork() == 0) {
        asks_user();
        _exit(0);
    }
    sink = wait(NULL);
}

TRACED static void spawns(void)
{
    if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        execlp(own_path, own_path, "7", "alternates", NULL);
        _exit(1);
    }
    sink = wait(NULL);
}

TRACED static void loads(void)
{
    const char *(*version)(void) = dlsym(dlopen("libzstd.so.1", RTLD_NOW), "ZSTD_versionString");
    sink = version() != NULL;
}

/* Once its parent is gone, the daemon loads a library and starts a program. */
TRACED static void daemonises(void)
{
    pid_t parent = getpid();
    if (fork())
        return;
    setsid();
    while (getppid() == parent)
        usleep(1000);
    loads();
    execlp(own_path, own_path, "5", "computes", NULL);
    _exit(1);
}

TRACED static void handler(int number)
{
    asks_user();
    sink = number;
}

TRACED static void signals(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    for (long i = 0; i < times; i++)
        sink = syscall(SYS_kill, getpid(), SIGUSR1);
}

/* No ring holds all that happens while the recorder is stopped. */
TRACED static void overflows(void)
{
    pid_t recorder = getppid();
    kill(recorder, SIGSTOP);
    for (long i = 0; i < times; i++)
        sink = syscall(SYS_getgid);
    sink = kill(recorder, SIGCONT);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"alternates", alternates}, {"naps", naps},       {"computes", computes},
                {"competes", competes},     {"wanders", wanders}, {"reads", reads},
                {"threads", threads},       {"forks", forks},     {"spawns", spawns},
                {"loads", loads},           {"signals", signals}, {"daemonises", daemonises},
                {"overflows", overflows},   {"inserts", inserts}};
    own_path = words[0];
    for (int i = 1; i < count; i++) {
        long number = strtol(words[i], NULL, 10);
        times = number ? number : times;
        for (size_t way = 0; way < sizeof ways / sizeof *ways; way++)
            if (strcmp(words[i], ways[way].name) == 0)
                ways[way].run();
    }
    return 0;
}
