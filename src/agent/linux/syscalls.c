/* Sees the system calls in watched.h just before the program makes them. */
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "agent/linux/signals.h"
#include "agent/linux/tasks.h"

/* The largest errno. */
#define LAST_ERROR 4095

static void finish(struct syscall_frame *frame, long result)
{
    frame->number = result;
    frame->go_to = frame->after;
}

/* Makes the call for the program. Returns whether it succeeded. */
static bool perform(struct syscall_frame *frame)
{
    const uint64_t *a = frame->arguments;
    finish(frame, kernel_call(frame->number, a[0], a[1], a[2], a[3], a[4], a[5]));
    return frame->number >= 0 || frame->number < -LAST_ERROR;
}

static void forget_unmapped(uint64_t start, uint64_t size)
{
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        struct stub_area *area = &agent_settings.areas[i];
        uint64_t end = area->code_end, stubs = area->start, stubs_size = area->size;
        if (end && area->code_start >= start && end - start <= size &&
            atomic_compare_exchange_strong(&area->code_end, &end, 0))
            kernel_call(SYS_munmap, stubs, stubs_size, 0, 0, 0, 0);
    }
}

/* A library is patched as soon as its code is mapped, before even its IFUNC resolvers run. */
static void on_mmap(struct syscall_frame *frame)
{
    uint64_t protection = frame->arguments[2], flags = frame->arguments[3];
    if (!(protection & PROT_EXEC) || (flags & (MAP_ANONYMOUS | MAP_SHARED)) ||
        !((flags & MAP_DENYWRITE) || agent_settings.all_code_is_loaded) || !perform(frame))
        return;
    const uint64_t mapping[4] = {frame->number, frame->arguments[1], frame->arguments[4],
                                 frame->arguments[5]};
    if (!request(REQUEST_LOAD, mapping))
        shared_memory()->unseen_loads++;
}

static void on_exec(struct syscall_frame *frame)
{
    bool has_folder = frame->number == SYS_execveat;
    const uint64_t file[4] = {has_folder ? frame->arguments[0] : (uint64_t)AT_FDCWD,
                              frame->arguments[has_folder]};
    bool is_followed = request(REQUEST_EXEC, file);
    shared_memory()->unseen_execs += !is_followed;
    perform(frame);
    shared_memory()->unseen_execs -= !is_followed;
    if (is_followed)
        request(REQUEST_NO_EXEC, file);
}

/* Strict mode forbids reading the clock too. */
static void on_seccomp(struct syscall_frame *frame, bool is_strict, bool all_threads)
{
    if (!perform(frame))
        return;
    confine(all_threads);
    if (is_strict)
        withdraw();
}

static void on_prctl(struct syscall_frame *frame)
{
    uint32_t option = frame->arguments[0];
    if (option == PR_SET_SECCOMP)
        on_seccomp(frame, frame->arguments[1] == SECCOMP_MODE_STRICT, false);
    else if (option == PR_SET_NAME && perform(frame))
        note_own_name();
    else if (option == PR_SET_TSC && frame->arguments[1] == PR_TSC_SIGSEGV)
        withdraw();
}

void agent_on_syscall(struct syscall_frame *frame)
{
    const uint64_t *arguments = frame->arguments;
    switch (frame->number) {
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        before_spawn(frame);
        break;
    case SYS_exit:
    case SYS_exit_group:
        before_exit(frame->number == SYS_exit_group);
        break;
    case SYS_execve:
    case SYS_execveat:
        on_exec(frame);
        break;
    case SYS_rt_sigaction:
        finish(frame, sigaction_on_behalf(arguments));
        break;
    case SYS_rt_sigreturn:
        before_signal_return((ucontext_t *)frame_stack_pointer(frame));
        break;
    case SYS_mmap:
        on_mmap(frame);
        break;
    case SYS_munmap:
        forget_unmapped(arguments[0], arguments[1]);
        break;
    case SYS_prctl:
        on_prctl(frame);
        break;
    case SYS_seccomp:
        if ((uint32_t)arguments[0] <= SECCOMP_SET_MODE_FILTER)
            on_seccomp(frame, (uint32_t)arguments[0] == SECCOMP_SET_MODE_STRICT,
                       arguments[1] & SECCOMP_FILTER_FLAG_TSYNC);
        break;
    default:
        break;
    }
}
