#include "target/tracee.h"

#include <asm/hwcap2.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "sys/clock.h"
#include "target/inspect.h"
#include "target/linux/injection.h"
#include "target/linux/proc.h"
#include "target/process.h"
#include "target/shared_memory.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define WATCH_OPTIONS (PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD)
#define LAST_ERROR 4095
#define SHADOW_STACK_REGISTERS 0x204L /* NT_X86_SHSTK */

/* A stop takes microseconds, unless the thread must wait for a processor, which may be ours. To
 * yield that would give a busy neighbour a whole time slice, so we nap instead. */
#define SPINNING_NS 15000
#define EAGER_NS 1000000
#define EAGER_NAP_US 5
#define PATIENT_NAP_US 100

/* We may be killed at any moment, and the thread then goes on from where we left it. So the calls
 * that we make it do lead back to where it was, with a struct saved_registers on its stack. This
 * code goes at the unused end of the vDSO, which every process has. */
static const uint8_t gadget_code[] = {
    0x0f, 0x05,                         /* syscall */
    0x58, 0x5f, 0x5e, 0x5a, 0x41, 0x5a, /* pop rax; pop rdi; pop rsi; pop rdx; pop r10 */
    0x0f, 0x05,                         /* syscall, which unblocks its signals */
    0x58, 0x5f, 0x5e, 0x5a, 0x59,       /* pop rax; pop rdi; pop rsi; pop rdx; pop rcx */
    0x41, 0x58, 0x41, 0x59,             /* pop r8; pop r9 */
    0x41, 0x5a, 0x41, 0x5b, 0x5c,       /* pop r10; pop r11; pop rsp */
    0xff, 0x25, 0,    0,    0,    0,    /* jmp [rip], as a ret would upset a shadow stack */
};

struct saved_registers {
    uint64_t unblocking[5];
    uint64_t rax, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rsp;
    uint64_t mask;
};

_Static_assert(sizeof gadget_code + sizeof(uint64_t) <= VDSO_GADGET_ROOM, "with its target");

static struct error *explain_denial(struct error *err, int tid)
{
    auto_free char *scope = read_small_file("/proc/sys/kernel/yama/ptrace_scope", NULL);
    long tracer = proc_status_number(tid, "TracerPid");
    if (tracer > 0)
        return error_hint(err, "process %ld is tracing it already; leave that debugger first",
                          tracer);
    if (geteuid() && proc_status_number(tid, "Uid") != geteuid())
        return error_hint(err, "it is another user's; run with sudo, or with CAP_SYS_PTRACE");
    if (scope && scope[0] == '1')
        return error_hint(err,
                          "kernel.yama.ptrace_scope is 1, which allows only a parent; run with "
                          "sudo, or start the program with `fluoro record -- PROGRAM`");
    if (scope && scope[0] == '2')
        return error_hint(err, "kernel.yama.ptrace_scope is 2; run with sudo, or set it to 1");
    if (scope && scope[0] == '3')
        return error_hint(err,
                          "kernel.yama.ptrace_scope is 3, which binds root too and lasts "
                          "until the next boot; have it set to 1 in /etc/sysctl.d, and reboot");
    return error_hint(err, "a seccomp filter or security module forbids ptrace; in a container, "
                           "allow it with --cap-add=SYS_PTRACE");
}

/* Opening its memory takes the same permission. */
struct error *tracee_check_allowed(int tid)
{
    auto_close int memory = proc_open(tid, "mem", O_RDONLY);
    if (memory >= 0 && proc_status_number(tid, "TracerPid") <= 0)
        return NULL;
    errno = EPERM;
    return explain_denial(error_from_errno("ptrace is denied"), tid);
}

struct error *tracee_watch(int tid)
{
    if (ptrace(PTRACE_SEIZE, tid, 0, WATCH_OPTIONS) == 0)
        return NULL;
    return explain_denial(error_from_errno("ptrace is denied"), tid);
}

static void nap_exactly(unsigned microseconds)
{
    int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 1);
    usleep(microseconds);
    prctl(PR_SET_TIMERSLACK, slack);
}

/* Such a thread can't stop before its child has our answer, nor run again until it has stopped. The
 * C library's own futexes are all private or have a bit set. */
static bool vfork_child_waits_for_us(int tid)
{
    auto_free char *own = proc_read(tid, "syscall", NULL);
    long number = own ? strtol(own, NULL, 10) : 0;
    if (number != SYS_vfork && number != SYS_clone && number != SYS_clone3)
        return false;
    auto_free char *childs = proc_read(process_newest_child(tid), "syscall", NULL);
    char *rest = childs;
    return childs && strtol(rest, &rest, 10) == SYS_futex && strtoull(rest, &rest, 16) &&
           strtoull(rest, NULL, 16) == FUTEX_WAIT;
}

/* Gives the thread's next stop without taking it, or none if it is dying or waits for us. It polls,
 * as the kernel says nothing of a dead leader while we are attached to another of its dead threads.
 */
static siginfo_t peek_at_stop(int tid)
{
    for (uint64_t start = monotonic_ns();;) {
        siginfo_t info = {0};
        if (waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) ||
            info.si_pid)
            return info;
        uint64_t waited = monotonic_ns() - start;
        if (waited < SPINNING_NS)
            continue;
        if (waited < EAGER_NS)
            nap_exactly(EAGER_NAP_US);
        else if (process_is_dying(tid) || vfork_child_waits_for_us(tid))
            return info;
        else
            usleep(PATIENT_NAP_US);
    }
}

/* A death is left for children_next to collect, and so is the exec of another thread, which takes
 * over the leader's id. */
static struct error *wait_for_stop(struct tracee *tracee, int *status)
{
    siginfo_t info = peek_at_stop(tracee->tid);
    bool is_held = info.si_code == CLD_TRAPPED && info.si_status != EXEC_STOP;
    info.si_pid = 0;
    if (!is_held || waitid(P_PID, tracee->tid, &info, WSTOPPED | WNOHANG | __WALL) ||
        !info.si_pid) {
        tracee->is_gone = true;
        if (!info.si_code && !process_is_dying(tracee->tid))
            return error_numbered(EAGAIN, "it is starting another program");
        errno = ESRCH;
        return error_from_errno("it ended");
    }
    *status = info.si_status;
    return NULL;
}

static bool is_signal(int status)
{
    return status > 0 && status < NSIG;
}

static struct error *run_to_syscall_stop(struct tracee *tracee)
{
    for (int status = 0; status != SYSCALL_STOP;) {
        if (ptrace(PTRACE_SYSCALL, tracee->tid, 0, 0))
            return error_from_errno("cannot resume it");
        struct error *err = wait_for_stop(tracee, &status);
        if (err)
            return err;
        if (status == SIGSEGV || status == SIGSYS || status == SIGILL)
            return error_new("it is not allowed the system calls that tracing needs");
        if (is_signal(status))
            tracee->held_signals |= 1ULL << (status - 1);
    }
    return NULL;
}

struct tracee *tracee_new(int tid)
{
    struct tracee *tracee = allocate(1, sizeof *tracee);
    tracee->tid = tid;
    tracee->memory = -1;
    tracee->since_ns = monotonic_ns();
    return tracee;
}

static struct error *take_hold(struct tracee *tracee)
{
    if (ptrace(PTRACE_GETREGS, tracee->tid, 0, &tracee->registers))
        return error_from_errno("cannot read its registers");
    tracee->is_saved = true;
    return NULL;
}

struct error *tracee_open_memory(struct tracee *tracee)
{
    if (tracee->memory < 0)
        tracee->memory = proc_open(tracee->tid, "mem", O_RDWR);
    if (tracee->memory < 0)
        return error_hint(error_from_errno("cannot open its memory"),
                          "/proc must be mounted, and the program's file readable");
    return NULL;
}

struct error *tracee_after_exec(int pid, struct tracee **out)
{
    struct tracee *tracee = *out = tracee_new(pid);
    struct error *err = run_to_syscall_stop(tracee);
    err = err ? err : take_hold(tracee);
    return err ? err : tracee_open_memory(tracee);
}

/* A signal that comes first is delivered as it is, and the thread then stops in its handler. */
static struct error *interrupt(struct tracee *tracee, struct sleep *sleep)
{
    for (int signal = 0;; sleep->switches++) {
        if (ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) ||
            (signal && ptrace(PTRACE_CONT, tracee->tid, 0, signal)))
            return error_from_errno("cannot stop it");
        struct error *err = wait_for_stop(tracee, &signal);
        if (err || !is_signal(signal))
            return err;
    }
}

struct error *tracee_stop(int tid, struct tracee **out)
{
    struct sleep sleep = sleep_observe(tid);
    struct error *err = tracee_stop_lightly(tid, &sleep, NULL, out);
    return err ? err : tracee_open_memory(*out);
}

static struct error *set_registers(const struct tracee *tracee,
                                   const struct user_regs_struct *registers)
{
    return ptrace(PTRACE_SETREGS, tracee->tid, 0, registers)
               ? error_from_errno("cannot set its registers")
               : NULL;
}

/* From here it can go on by itself. */
static struct error *make_ready(struct tracee *tracee)
{
    struct user_regs_struct registers =
        resumption_registers(tracee->tid, &tracee->registers, &tracee->resumption);
    return set_registers(tracee, &registers);
}

static struct error *stop_watched(struct tracee *tracee, struct sleep sleep)
{
    struct error *err = interrupt(tracee, &sleep);
    err = err ? err : take_hold(tracee);
    if (err)
        return err;
    resumption_plan(tracee->tid, &sleep, &tracee->registers, &tracee->resumption);
    return make_ready(tracee);
}

struct error *tracee_stop_lightly(int tid, const struct sleep *sleep, const struct tracee *sibling,
                                  struct tracee **out)
{
    *out = NULL;
    struct error *err = tracee_watch(tid);
    /* An earlier hold may have passed it over, and then we are still attached. */
    if (err && ptrace(PTRACE_INTERRUPT, tid, 0, 0))
        return err;
    error_free(err);
    *out = tracee_new(tid);
    (*out)->resumption.code = sibling ? sibling->resumption.code : 0;
    return stop_watched(*out, *sleep);
}

void tracee_unwatch_since(int tid, const struct sleep *sleep)
{
    struct tracee *tracee = tracee_new(tid);
    error_free(stop_watched(tracee, *sleep));
    tracee_release(tracee);
}

void tracee_unwatch(int tid)
{
    struct sleep sleep = sleep_observe(tid);
    tracee_unwatch_since(tid, &sleep);
}

void tracee_release(struct tracee *tracee)
{
    if (!tracee)
        return;
    static const uint8_t zeroes[VDSO_GADGET_ROOM];
    if (tracee->has_blocked && !tracee->is_gone)
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof tracee->mask, &tracee->mask);
    if (tracee->is_saved && !tracee->is_gone)
        error_free(make_ready(tracee));
    if (tracee->gadget)
        error_free(tracee_write(tracee, tracee->gadget, zeroes, sizeof zeroes));
    /* Only a stop for a signal can pass one on, so they are sent again. */
    for (uint64_t held = tracee->held_signals; held; held &= held - 1)
        syscall(SYS_tkill, tracee->tid, __builtin_ctzll(held) + 1);
    if (!tracee->is_gone)
        ptrace(PTRACE_DETACH, tracee->tid, 0, 0);
    close_indirect(&tracee->memory);
    free(tracee->filters.own_store);
    free(tracee);
}

int tracee_id(const struct tracee *tracee)
{
    return tracee->tid;
}

uint64_t tracee_pc(const struct tracee *tracee)
{
    return tracee->registers.rip;
}

void tracee_set_pc(struct tracee *tracee, uint64_t pc)
{
    tracee->registers.rip = pc;
}

bool tracee_has_shadow_stack(const struct tracee *tracee)
{
    return !ptrace(PTRACE_GETREGSET, tracee->tid, SHADOW_STACK_REGISTERS,
                   &(struct iovec){&(uint64_t){0}, sizeof(uint64_t)});
}

void tracee_shadow_call(struct tracee *tracee, uint64_t return_address)
{
    uint64_t pointer;
    struct iovec set = {&pointer, sizeof pointer};
    if (ptrace(PTRACE_GETREGSET, tracee->tid, SHADOW_STACK_REGISTERS, &set))
        return;
    pointer -= sizeof return_address;
    if (!ptrace(PTRACE_POKEDATA, tracee->tid, pointer, return_address))
        ptrace(PTRACE_SETREGSET, tracee->tid, SHADOW_STACK_REGISTERS, &set);
}

uint64_t tracee_stack_pointer(const struct tracee *tracee)
{
    return tracee->registers.rsp;
}

bool is_behind_call(int tid, const struct user_regs_struct *registers)
{
    /* At the start of a signal handler, the registers still name the call that it interrupted. */
    uint8_t bytes[SYSCALL_SIZE];
    return (int64_t)registers->orig_rax >= 0 &&
           process_read(tid, registers->rip - SYSCALL_SIZE, bytes, sizeof bytes) &&
           memcmp(bytes, gadget_code, sizeof bytes) == 0;
}

void restart_call(struct user_regs_struct *registers)
{
    int64_t result = (int64_t)registers->rax;
    if ((int64_t)registers->orig_rax < 0 || !result_restarts(result))
        return;
    registers->rax = result == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : registers->orig_rax;
    registers->orig_rax = -1;
    registers->rip -= SYSCALL_SIZE;
}

uint64_t tracee_restart_pc(const struct tracee *tracee)
{
    return is_behind_call(tracee->tid, &tracee->registers) ? tracee_pc(tracee) - SYSCALL_SIZE : 0;
}

struct error *tracee_read(struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    errno = EIO;
    if (process_vm_readv(tracee->tid, &here, 1, &there, 1, 0) == (ssize_t)size)
        return NULL;
    struct error *err = tracee_open_memory(tracee);
    if (!err && pread(tracee->memory, bytes, size, (off_t)address) != (ssize_t)size)
        return error_from_errno("cannot read its memory");
    return err;
}

/* Through the descriptor, which reaches code, and never a program that has since replaced this one.
 */
struct error *tracee_write(struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
    struct error *err = tracee_open_memory(tracee);
    errno = EIO;
    if (!err && pwrite(tracee->memory, bytes, size, (off_t)address) != (ssize_t)size)
        return error_from_errno("cannot write to its memory");
    return err;
}

static struct error *write_gadget(struct tracee *tracee)
{
    uint64_t end = proc_mapping_named(tracee->tid, "[vdso]").end;
    if (!end)
        return error_hint(error_new("it has no vDSO"),
                          "if it unmapped that itself, as valgrind does, launch it under fluoro; "
                          "else boot without vdso=0");
    tracee->gadget = end - VDSO_GADGET_ROOM;
    return tracee_write(tracee, tracee->gadget, gadget_code, sizeof gadget_code);
}

/* The thread makes this call as soon as it runs. */
static struct error *prepare_call(struct tracee *tracee, long number, const uint64_t arguments[6])
{
    struct error *err = tracee->gadget ? NULL : write_gadget(tracee);
    if (err)
        return err;
    bool blocks = tracee->may_get_signals && !tracee->has_blocked &&
                  !ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof tracee->mask, &tracee->mask);
    struct user_regs_struct r =
        resumption_registers(tracee->tid, &tracee->registers, &tracee->resumption);
    restart_call(&r);
    uint64_t pc = r.rip, saved_at = r.rsp - RED_ZONE - sizeof(struct saved_registers);
    uint64_t mask_at = saved_at + offsetof(struct saved_registers, mask);
    struct saved_registers saved = {{SYS_rt_sigprocmask, SIG_SETMASK,
                                     blocks || tracee->has_blocked ? mask_at : 0, 0,
                                     sizeof saved.mask},
                                    r.rax,
                                    r.rdi,
                                    r.rsi,
                                    r.rdx,
                                    r.rcx,
                                    r.r8,
                                    r.r9,
                                    r.r10,
                                    r.r11,
                                    r.rsp,
                                    tracee->mask};
    r.rsp = saved_at;
    r.rip = tracee->gadget;
    r.orig_rax = -1; /* or the kernel would restart the call that we interrupted */
    r.rax = number;
    r.rdi = arguments[0];
    r.rsi = arguments[1];
    r.rdx = arguments[2];
    r.r10 = arguments[3];
    r.r8 = arguments[4];
    r.r9 = arguments[5];
    err = tracee_write(tracee, r.rsp, &saved, sizeof saved);
    err = err ? err : tracee_write(tracee, tracee->gadget + sizeof gadget_code, &pc, sizeof pc);
    err = err ? err : set_registers(tracee, &r);
    if (!err && blocks)
        tracee->has_blocked =
            !ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof tracee->mask, &(uint64_t){UINT64_MAX});
    return err;
}

struct error *tracee_begin_edits(struct tracee *tracee, uint64_t start, uint64_t end)
{
    start = ALIGN_DOWN(start, PAGE_BYTES);
    return prepare_call(tracee, SYS_madvise, (uint64_t[6]){start, end - start, MADV_DONTNEED});
}

struct error *tracee_commit_edits(struct tracee *tracee)
{
    return make_ready(tracee);
}

struct error *tracee_call(struct tracee *tracee, long number, const uint64_t arguments[6],
                          uint64_t *result)
{
    struct user_regs_struct registers;
    struct error *err = tracee->gadget ? NULL : write_gadget(tracee);
    /* The kernel lets root set the filters aside. That lasts for our one call. */
    bool is_forbidden = !err && !tracee_may_call(tracee, number, arguments);
    if (is_forbidden &&
        ptrace(PTRACE_SETOPTIONS, tracee->tid, 0, WATCH_OPTIONS | PTRACE_O_SUSPEND_SECCOMP))
        return forbidden_call(number);
    if (!err)
        err = prepare_call(tracee, number, arguments);
    if (!err)
        err = run_to_syscall_stop(tracee);
    if (!err)
        err = run_to_syscall_stop(tracee);
    if (is_forbidden)
        ptrace(PTRACE_SETOPTIONS, tracee->tid, 0, WATCH_OPTIONS);
    if (err)
        return err;
    if (ptrace(PTRACE_GETREGS, tracee->tid, 0, &registers))
        return error_from_errno("cannot read its registers");
    *result = registers.rax;
    if (*result < (uint64_t)-LAST_ERROR)
        return NULL;
    errno = (int)-*result;
    return error_from_errno("a system call failed in it");
}

void tracee_set_thread_register(struct tracee *tracee, uint64_t value)
{
    tracee->registers.gs_base = value;
}

struct error *thread_register_check(void)
{
    if (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE)
        return NULL;
    return error_hint(error_new("this machine doesn't let programs set the GS register"),
                      "fluoro needs Linux 5.9 or later, booted without nofsgsbase, on a processor "
                      "with FSGSBASE");
}
