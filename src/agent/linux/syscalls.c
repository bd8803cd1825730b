/* Sees the system calls in isa/linux/system_calls.c just before the program makes them.
 *
 * A call that fails must change nothing here. So the agent makes it first where that is safe, and
 * else works out whether it will succeed. */
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "agent/linux/address_limit.h"
#include "agent/linux/address_space.h"
#include "agent/linux/alone.h"
#include "agent/linux/confined.h"
#include "agent/linux/frames.h"
#include "agent/linux/remapping.h"
#include "agent/linux/signals.h"
#include "agent/linux/tasks.h"
#include "agent/linux/untraced.h"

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

/* Other code that maps a library, such as an emulator's, may not mean to run it as it is. */
static bool is_in_loader(uint64_t address)
{
    const struct stub_area *area = area_with_code(address);
    area = area ? area : area_with_stub(address);
    return agent_settings.options.has_loader && area &&
           area->code_start == agent_settings.areas->code_start;
}

static bool holds_a_module(uint64_t start, uint64_t size)
{
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        const struct stub_area *area = &agent_settings.areas[i];
        if (area->code_end && area->code_start >= start && area->code_end - start <= size)
            return true;
    }
    return false;
}

/* Only the loader is done with the code that it unmaps. Others may bring a copy of it back. */
static void on_munmap(struct syscall_frame *frame)
{
    uint64_t start = frame->arguments[0], size = frame->arguments[1];
    bool may_come_back = touches_code(start, size) && !is_in_loader(frame->after);
    /* A thread that ends may unmap the stack that we run on. */
    if ((uint64_t)frame - start < size ||
        !(may_come_back || holds_a_module(start, size) || touches_ours(start, size)) ||
        !perform_around_ours(frame))
        return;
    if (may_come_back)
        note_vacant(start, size);
    else
        forget_unmapped(start, size);
}

static void on_mmap_over_code(struct syscall_frame *frame)
{
    uint64_t start = frame->arguments[0], size = frame->arguments[1];
    uint64_t protection = frame->arguments[2], flags = frame->arguments[3];
    if (!perform(frame) || (uint64_t)frame->number != start)
        return;
    if (protection & PROT_EXEC && !(protection & PROT_WRITE) && !(flags & MAP_ANONYMOUS))
        after_remapping(start, size);
    else
        note_vacant(start, size);
    if (protection & PROT_EXEC && protection & PROT_WRITE)
        note_runnable_vacancy();
}

static void on_mremap(struct syscall_frame *frame)
{
    uint64_t size = frame->arguments[2], start = frame->arguments[4];
    if (frame->arguments[3] & MREMAP_FIXED && touches_code(start, size) && perform(frame))
        after_remapping(start, size);
}

/* A library is patched as soon as its code is mapped, before even its IFUNC resolvers run. */
static void on_mmap(struct syscall_frame *frame)
{
    uint64_t protection = frame->arguments[2], flags = frame->arguments[3];
    if (touches_code(frame->arguments[0], frame->arguments[1]) && !is_in_loader(frame->after))
        return on_mmap_over_code(frame);
    if (!(protection & PROT_EXEC) || (flags & (MAP_ANONYMOUS | MAP_SHARED)))
        return;
    if (!is_in_loader(frame->after)) {
        if (flags & MAP_DENYWRITE) /* as glibc marks its own */
            report_library(UNTRACED_FOREIGN_LOADER, frame->arguments[4]);
        return;
    }
    if (!perform(frame))
        return;
    if (is_vacant(frame->number, frame->arguments[1])) {
        uint64_t start, size;
        take_vacant(&start, &size);
        forget_unmapped(start, size);
    }
    const uint64_t mapping[4] = {frame->number, frame->arguments[1], frame->arguments[4],
                                 frame->arguments[5]};
    if (!request(REQUEST_LOAD, mapping) && agent_settings.is_recording)
        report_library(cause_of_refusal(), frame->arguments[4]);
}

/* Whether a call that goes through the mappings from `start` on gets to `address`. mprotect stops
 * at a hole, and madvise at a locked page. msync tells of both, and does nothing. */
static bool gets_to(uint64_t start, uint64_t address, int obstacle)
{
    uint64_t size = (address > start ? address - start : 0) + 1;
    if (obstacle == ENOMEM && touches_ours(start, size))
        return false;
    return kernel_call(SYS_msync, start, size, obstacle == EBUSY ? MS_INVALIDATE : MS_ASYNC) !=
           -obstacle;
}

/* A program that means to rewrite its code, or to discard its pages, gets its own bytes back first.
 * `obstacle` is as for gets_to, or 0. */
static void before_code_changes(uint64_t start, uint64_t size, int obstacle)
{
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        struct stub_area *area = &agent_settings.areas[i];
        if (start >= area->code_end || start + size <= area->code_start || area->is_restored ||
            (obstacle && !gets_to(start, area->code_start, obstacle)))
            continue;
        request(REQUEST_RESTORE,
                (const uint64_t[4]){area->module, area->code_start, area->start, area->points});
        if (!area->is_restored)
            leave_alone();
    }
}

/* Code that the program has never made writable would come back as it is, but for our probes. */
static void on_madvise(struct syscall_frame *frame)
{
    uint64_t start = frame->arguments[0], size = frame->arguments[1];
    int advice = (int)frame->arguments[2], obstacle = advice == MADV_DONTNEED ? EBUSY : 0;
    bool discards = (advice == MADV_DONTNEED || advice == ADVICE_DONTNEED_LOCKED) &&
                    start % PAGE_BYTES == 0 && touches_code(start, size) && !is_refused(frame);
    if (discards && is_only_code(start, size) &&
        (!obstacle || gets_to(start, start + size - 1, obstacle))) {
        finish(frame, 0);
        return;
    }
    if (discards)
        before_code_changes(start, size, obstacle);
    if (touches_ours(start, size))
        perform_around_ours(frame);
}

static bool exchange_sleds(struct stub_area *area, uint64_t start, uint64_t size, bool lends)
{
    const struct shared *shared = shared_memory();
    return request(REQUEST_SLEDS, (const uint64_t[4]){area->start, start, size, lends}) &&
           agent_settings.is_recording &&
           !shared->requests[current_channel() - shared->channels].arguments[0];
}

/* LLVM's XRay runtime names a range that ends in the middle of a page. See patch/sleds.h. */
static void after_mprotect(uint64_t start, uint64_t size, uint64_t protection)
{
    struct stub_area *area =
        size % PAGE_BYTES ? (struct stub_area *)area_with_code(start + size - 1) : NULL;
    if (area && area->is_restored)
        area = NULL;
    if (!(protection & PROT_WRITE)) {
        if (area && area->loans && !--area->loans)
            exchange_sleds(area, start, size, false);
        return;
    }
    if (area)
        area->loans++;
    if (area && exchange_sleds(area, start, size, true))
        area->has_lent_sleds = true;
    else
        before_code_changes(start, size, 0);
}

/* The program changes no code until the call returns, so that can come first. */
static void on_mprotect(struct syscall_frame *frame)
{
    uint64_t start = frame->arguments[0], size = frame->arguments[1];
    uint64_t protection = frame->arguments[2];
    if (!touches_code(start, size) && !touches_ours(start, size))
        return;
    bool is_done = perform_around_ours(frame);
    if (is_vacant(start, size)) {
        if (is_done && (protection & (PROT_EXEC | PROT_WRITE)) == PROT_EXEC)
            after_remapping(start, size);
        else if (is_done && protection & PROT_EXEC)
            note_runnable_vacancy();
    } else if (is_done) {
        after_mprotect(start, size, protection);
    } else if (frame->number == -ENOMEM && protection & PROT_WRITE) {
        before_code_changes(start, size, ENOMEM);
    }
}

/* The shared memory must not be what takes the program past its limit. */
static void on_mlockall(struct syscall_frame *frame)
{
    uint64_t flags = frame->arguments[0];
    const struct shared *shared = shared_memory();
    if (perform(frame) || frame->number != -ENOMEM ||
        !request(REQUEST_LOCK, (const uint64_t[4]){flags, (uint64_t)shared}) ||
        !agent_settings.is_recording ||
        shared->requests[current_channel() - shared->channels].arguments[0])
        return;
    finish(frame,
           flags & MCL_FUTURE ? kernel_call(SYS_mlockall, flags & ~MCL_CURRENT, 0, 0, 0, 0, 0) : 0);
}

/* The register must be ours again before a signal handler runs. */
static bool can_set_thread_register(const struct syscall_frame *frame)
{
    uint64_t mask = may_call(SYS_arch_prctl, frame->arguments) ? block_signals() : NOT_BLOCKED;
    if (mask == NOT_BLOCKED)
        return frame->arguments[1] < USER_ADDRESSES_END && !is_refused(frame);
    uint64_t ours = read_thread_register();
    bool can = own_call(SYS_arch_prctl, frame->arguments) == 0;
    write_thread_register(ours);
    restore_signals(mask);
    return can;
}

/* Probes that count use the register even when nothing is recorded, so their doors must go. */
static void on_set_thread_register(struct syscall_frame *frame)
{
    static bool is_given_up;
    if (is_given_up || agent_settings.options.is_left || !can_set_thread_register(frame))
        return;
    if (!frame->arguments[1]) {
        finish(frame, 0); /* which is what it has been told that the register holds */
        return;
    }
    report_process(UNTRACED_THREAD_REGISTER);
    is_given_up = request(REQUEST_WITHDRAW, (const uint64_t[4]){0}) && !recorder_is_gone() &&
                  !agent_settings.is_recording;
    stop_recording();
    if (!is_given_up && !leave_alone())
        finish(frame, -EPERM);
}

/* ARCH_SHSTK_ENABLE is left to the program's own instruction. A new shadow stack is empty, so no
 * function that made that call could return. */
static void on_arch_prctl(struct syscall_frame *frame)
{
    uint64_t *base = (uint64_t *)frame->arguments[1];
    if (frame->arguments[0] == ARCH_SET_GS) {
        on_set_thread_register(frame);
    } else if (frame->arguments[0] == ARCH_GET_GS && perform(frame) &&
               *base - (uint64_t)shared_memory() < sizeof(struct shared)) {
        *base = 0;
    }
}

static void on_exec(struct syscall_frame *frame)
{
    bool has_folder = frame->number == SYS_execveat;
    const uint64_t file[4] = {has_folder ? frame->arguments[0] : (uint64_t)AT_FDCWD,
                              frame->arguments[has_folder]};
    bool is_followed = request(REQUEST_EXEC, file);
    if (!is_followed)
        restore_address_limit();
    struct untraced_report *report =
        is_followed ? NULL : report_program(cause_of_refusal(), file[1]);
    perform(frame);
    retract_report(report);
    if (is_followed)
        request(REQUEST_NO_EXEC, file);
}

/* A probe that read the counter then would kill the program. */
static void before_counter_goes(void)
{
    if (!agent_settings.options.has_coarse_clock)
        request(REQUEST_COARSE, (const uint64_t[4]){0});
    if (!agent_settings.options.has_coarse_clock)
        withdraw(UNTRACED_CLOCK);
    agent_settings.options.lacks_counter = true;
}

void ask_for_counter(void)
{
    int mode = PR_TSC_ENABLE;
    uint64_t mask = block_signals();
    current_channel()->is_unasked = false;
    kernel_call(SYS_prctl, PR_GET_TSC, (uint64_t)&mode);
    if (mode == PR_TSC_SIGSEGV) {
        agent_settings.options.lacks_counter = true;
        before_counter_goes();
    }
    restore_signals(mask);
}

/* Strict mode forbids the counter too. It is refused to a thread that has a filter. */
static void on_seccomp(struct syscall_frame *frame, bool is_strict, uint64_t flags)
{
    if (is_strict && !flags && (frame->number == SYS_prctl || !frame->arguments[2]) &&
        kernel_call(SYS_prctl, PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED)
        before_counter_goes();
    finish(frame, confine_on_behalf(frame, is_strict, flags));
}

static void on_prctl(struct syscall_frame *frame)
{
    uint32_t option = frame->arguments[0];
    if (option == PR_SET_SECCOMP)
        on_seccomp(frame, frame->arguments[1] == SECCOMP_MODE_STRICT, 0);
    else if (option == PR_SET_NAME && perform(frame))
        note_own_name();
    else if (option == PR_SET_TSC && frame->arguments[1] == PR_TSC_SIGSEGV && !is_refused(frame))
        before_counter_goes();
    else if (option == SERVICES_PRCTL && is_readable(frame->arguments[1])) {
        services_fill((struct services *)frame->arguments[1]);
        finish(frame, 0);
    }
}

static void distrust_first_stack(const struct syscall_frame *frame)
{
    uint64_t start = frame->arguments[0], size = frame->arguments[1];
    uint64_t *first_stack = &agent_settings.options.first_stack;
    bool changes_mappings = frame->number == SYS_mmap || frame->number == SYS_munmap ||
                            frame->number == SYS_mprotect || frame->number == SYS_pkey_mprotect ||
                            frame->number == SYS_madvise;
    if (changes_mappings && start <= *first_stack &&
        start + size + FIRST_STACK_BYTES + PAGE_BYTES > *first_stack)
        *first_stack = 0;
}

void agent_on_syscall(struct syscall_frame *frame)
{
    const uint64_t *arguments = frame->arguments;
    if (yield_to(frame))
        return;
    distrust_first_stack(frame);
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
        map_within_limit(frame);
        break;
    case SYS_munmap:
        on_munmap(frame);
        break;
    case SYS_mremap:
        on_mremap(frame);
        break;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        on_mprotect(frame);
        break;
    case SYS_madvise:
        on_madvise(frame);
        break;
    case SYS_getrlimit:
    case SYS_setrlimit:
    case SYS_prlimit64:
        on_limit(frame);
        break;
    case SYS_mlockall:
        on_mlockall(frame);
        break;
    case SYS_arch_prctl:
        on_arch_prctl(frame);
        break;
    case SYS_prctl:
        on_prctl(frame);
        break;
    case SYS_seccomp:
        if ((uint32_t)arguments[0] <= SECCOMP_SET_MODE_FILTER)
            on_seccomp(frame, (uint32_t)arguments[0] == SECCOMP_SET_MODE_STRICT, arguments[1]);
        break;
    default:
        break;
    }
}
