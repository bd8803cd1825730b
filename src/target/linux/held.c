#include "target/held.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/map.h"
#include "sys/clock.h"
#include "target/inspect.h"
#include "target/linux/injection.h"
#include "target/linux/proc.h"
#include "target/process.h"

#define SHIELD_STACK_SIZE (1 << 20)
/* About a tenth of a millisecond. */
#define WRITE_STEP_BYTES (256 << 10)
/* Since Linux 5.18. */
#define DISCARD_EVEN_LOCKED 24

/* One that is ending can't be stopped, and runs no more of the program. Nor does one that waits for
 * us through a vfork, until we let go of it; see children_let_go. */
static struct error *stop_one(int tid, const struct sleep *sleep, tracee_list *threads)
{
    struct tracee *thread;
    if (sleep->is_kernel_worker)
        return NULL;
    struct error *err =
        tracee_stop_lightly(tid, sleep, threads->count ? *vector_last(threads) : NULL, &thread);
    if (!err) {
        thread->may_get_signals = true;
        vector_push(threads, thread);
        return NULL;
    }
    tracee_release(thread);
    if (err->number != EAGAIN && !process_is_dying(tid))
        return err;
    error_free(err);
    return NULL;
}

struct found_thread {
    int tid;
    struct sleep sleep;
};

static struct error *stop_threads(int pid, int except, size_t most, tracee_list *threads)
{
    DIR *tasks = fdopendir(proc_open(pid, "task", O_RDONLY | O_DIRECTORY));
    if (!tasks)
        return error_numbered(ESRCH, "it has ended");
    struct map seen = {0}, lags = {0};
    struct error *err = NULL;
    *map_insert(&seen, except) = true;
    /* Until no thread that was still running has started another. */
    for (size_t before = 0; !err && before != seen.count; rewinddir(tasks)) {
        auto_vector VECTOR(struct found_thread) found = {0};
        before = seen.count;
        /* All are looked at first, as that is as slow as stopping them. */
        for (const struct dirent *entry;
             threads->count + found.count < most && (entry = readdir(tasks));) {
            int tid = (int)strtol(entry->d_name, NULL, 10);
            if (tid && !(*map_insert(&seen, tid))++)
                vector_push(&found, (struct found_thread){tid, sleep_observe(tid)});
        }
        vector_each (thread, &found) {
            thread->sleep.lags = &lags;
            err = err ? err : stop_one(thread->tid, &thread->sleep, threads);
        }
    }
    map_free(&seen);
    map_free(&lags);
    closedir(tasks);
    return err;
}

struct error *tracee_stop_others(const struct tracee *tracee, tracee_list *others)
{
    return stop_threads(tracee->tid, tracee->tid, SIZE_MAX, others);
}

struct error *held_stop(int pid, size_t most, tracee_list *threads)
{
    struct error *err = stop_threads(pid, 0, most, threads);
    if (err || threads->count)
        return err;
    return process_live_thread(pid) ? error_numbered(EAGAIN, "it is starting another program")
                                    : error_numbered(ESRCH, "it has ended");
}

uint64_t held_since_ns(const tracee_list *threads)
{
    return threads->count ? threads->items[0]->since_ns : monotonic_ns();
}

void held_release(tracee_list *threads)
{
    vector_each (thread, threads)
        tracee_release(*thread);
    vector_free(threads);
}

struct shield {
    struct error *(*work)(void *context);
    void *context;
    struct error *result;
    bool is_done;
};

static int work_shielded(void *argument)
{
    struct shield *shield = argument;
    setpgid(0, 0);
    shield->result = shield->work(shield->context);
    shield->is_done = true;
    return 0;
}

struct error *held_shielded(struct error *(*work)(void *context), void *context)
{
    struct shield shield = {.work = work, .context = context};
    auto_free char *stack = reallocate(NULL, 1, SHIELD_STACK_SIZE);
    int pid = clone(work_shielded, stack + SHIELD_STACK_SIZE, CLONE_VM | CLONE_FILES | CLONE_VFORK,
                    &shield);
    if (pid < 0)
        return error_from_errno("cannot start a process");
    waitpid(pid, NULL, __WALL);
    return shield.is_done ? shield.result
                          : error_new("the process that did the patching was killed");
}

struct tracee *held_memory_only(int tid)
{
    struct tracee *tracee = tracee_new(tid);
    tracee->is_gone = true;
    return tracee;
}

struct running_work {
    int tid;
    struct error *(*work)(void *context, struct tracee *tracee);
    void *context;
};

/* While we are attached, even a signal that is ignored wakes the thread and stops it. */
static bool is_stopped_by_signal(struct tracee *tracee)
{
    struct sleep sleep = sleep_observe(tracee->tid);
    siginfo_t info = {0};
    waitid(P_PID, tracee->tid, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
    if (!info.si_pid)
        tracee->sleep = sleep;
    return info.si_pid && info.si_status < NSIG;
}

static struct error *watch_and_work(void *context)
{
    const struct running_work *running = context;
    struct tracee *tracee = held_memory_only(running->tid);
    tracee->sleep = sleep_observe(tracee->tid);
    struct error *err = tracee_watch(tracee->tid);
    if (!err) {
        err = running->work(running->context, tracee);
        is_stopped_by_signal(tracee);
        tracee_unwatch_since(tracee->tid, &tracee->sleep);
    }
    tracee_release(tracee);
    return err;
}

struct error *held_while_running(int tid, struct error *(*work)(void *, struct tracee *),
                                 void *context)
{
    return held_shielded(watch_and_work, &(struct running_work){tid, work, context});
}

struct error *held_write_long(struct tracee *tracee, uint64_t address, const void *bytes,
                              size_t size)
{
    struct error *err = NULL;
    for (size_t done = 0; !err && done < size; done += WRITE_STEP_BYTES) {
        err = tracee_write(tracee, address + done, (const char *)bytes + done,
                           MIN(size - done, WRITE_STEP_BYTES));
        if (err || tracee->is_saved || !is_stopped_by_signal(tracee))
            continue;
        tracee_unwatch_since(tracee->tid, &tracee->sleep);
        tracee->sleep = sleep_observe(tracee->tid);
        err = tracee_watch(tracee->tid);
    }
    return err;
}

uint64_t held_thread_register(const struct tracee *thread)
{
    return thread->registers.gs_base;
}

void held_registers(const struct tracee *thread, uint64_t registers[HELD_REGISTERS])
{
    const struct user_regs_struct *r = &thread->registers;
    const uint64_t ordered[HELD_REGISTERS] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                              r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
                                              r->r12, r->r13, r->r14, r->r15, r->rip};
    memcpy(registers, ordered, sizeof ordered);
}

static struct error *change_handler(struct tracee *thread, int signal,
                                    uint64_t (*change)(void *, uint64_t), void *context)
{
    /* The handler is the first word of the kernel's struct sigaction. */
    uint64_t action = tracee_scratch(thread), handler = 0, result;
    struct error *err = tracee_write(thread, action, &handler, sizeof handler);
    if (!err)
        err = tracee_call(thread, SYS_rt_sigaction,
                          (uint64_t[6]){signal, 0, action, sizeof handler}, &result);
    if (!err)
        err = tracee_read(thread, action, &handler, sizeof handler);
    uint64_t changed = err ? handler : change(context, handler);
    if (changed == handler)
        return err;
    err = tracee_write(thread, action, &changed, sizeof changed);
    return err ? err
               : tracee_call(thread, SYS_rt_sigaction,
                             (uint64_t[6]){signal, action, 0, sizeof handler}, &result);
}

struct error *held_change_handlers(struct tracee *thread, uint64_t (*change)(void *, uint64_t),
                                   void *context)
{
    struct error *err = NULL;
    for (uint64_t caught = proc_status_bits(thread->tid, "SigCgt"); !err && caught;
         caught &= caught - 1)
        err = change_handler(thread, __builtin_ctzll(caught) + 1, change, context);
    return err;
}

struct error *held_unmap(struct tracee *thread, uint64_t address, size_t size)
{
    uint64_t result;
    return tracee_call(thread, SYS_munmap, (uint64_t[6]){address, size}, &result);
}

struct error *held_discard(struct tracee *thread, uint64_t address, size_t size)
{
    uint64_t result;
    struct error *err =
        tracee_call(thread, SYS_madvise, (uint64_t[6]){address, size, MADV_DONTNEED}, &result);
    if (!err || err->number != EINVAL)
        return err;
    error_free(err);
    return tracee_call(thread, SYS_madvise, (uint64_t[6]){address, size, DISCARD_EVEN_LOCKED},
                       &result);
}
