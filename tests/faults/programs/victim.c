/* Makes calls on two threads until it is told to stop, and counts them in a file that outlives it.
 *
 *   victim STATE [busy]    with `busy`, it also starts programs and threads and loads a library
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 2
#define MOST_DEPTH 8
/* More calls than the recorder's pool holds. */
#define ROUNDS_AFTER_STOP 400000
#define ROUNDS_BETWEEN_CHORES 20000

/* The probe of an entry runs between `calling` and `entered`, that of an exit between `leaving` and
 * `left`. victim.py reads these. */
struct tally {
    volatile uint64_t tid, calling, entered, leaving, left, padding[3];
};

static struct state {
    volatile uint64_t stop, padding[7];
    struct tally tallies[THREADS];
} * state;

typedef uint64_t level(struct tally *tally, uint64_t depth);
level even, odd;

__attribute__((always_inline)) static inline uint64_t call(level *callee, struct tally *tally,
                                                           uint64_t depth)
{
    tally->calling++;
    uint64_t result = callee(tally, depth);
    tally->left++;
    return result;
}

__attribute__((noinline)) uint64_t even(struct tally *tally, uint64_t depth)
{
    tally->entered++;
    uint64_t sum = depth ? depth + call(odd, tally, depth - 1) : 0;
    tally->leaving++;
    return sum;
}

__attribute__((noinline)) uint64_t odd(struct tally *tally, uint64_t depth)
{
    tally->entered++;
    uint64_t sum = depth ? depth + call(even, tally, depth - 1) : 0;
    tally->leaving++;
    return sum;
}

static void require(int holds, const char *what)
{
    if (holds)
        return;
    printf("wrong: %s\n", what);
    exit(1);
}

static void *idle(void *argument)
{
    return argument;
}

static void do_chores(void)
{
    pid_t child;
    int status;
    require(!posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL), "spawn");
    require(waitpid(child, &status, 0) == child && status == 0, "the child's status");
    void *library = dlopen("libm.so.6", RTLD_NOW);
    require(library && !dlclose(library), "dlopen");
    pthread_t thread;
    require(!pthread_create(&thread, NULL, idle, NULL) && !pthread_join(thread, NULL), "a thread");
}

static int is_busy;

__attribute__((noinline)) void *work(void *argument)
{
    struct tally *tally = argument;
    tally->tid = syscall(SYS_gettid);
    for (uint64_t round = 0, late = 0; late < ROUNDS_AFTER_STOP; round++, late += state->stop) {
        uint64_t depth = round % MOST_DEPTH;
        require(call(even, tally, depth) == depth * (depth + 1) / 2, "a sum");
        if (is_busy && round % ROUNDS_BETWEEN_CHORES == 0)
            do_chores();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    is_busy = argc > 2;
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    require(state != MAP_FAILED, "mmap");
    pthread_t other;
    require(!pthread_create(&other, NULL, work, &state->tallies[1]), "the second thread");
    work(&state->tallies[0]);
    pthread_join(other, NULL);
    puts("right");
    return 0;
}
