/* The trap flag shows in several ways, and each is hidden here:
 *
 *  - A system call would pass it to r11 and to a new task, so calls run from their entry stop to
 *    their exit stop, without it.
 *  - pushf and signal frames would save it, so it is cleared where they did.
 *  - Its SIGTRAP must not be blocked: see step_mask.h.
 *  - A signal that the program ignores interrupts a traced thread's call, which is made again. */
#include "target/stepper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/wait.h>

#include "isa/stepping.h"
#include "sys/clock.h"
#include "target/linux/machine.h"
#include "target/linux/proc.h"
#include "target/linux/resumption.h"
#include "target/linux/step_mask.h"
#include "target/linux/step_support.h"
#include "target/process.h"
#include "target/tracee.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define CLOSING_NAP_US 50

enum phase {
    PHASE_CATCHING_UP, /* it is still in the agent's request */
    PHASE_RUNNING,
    PHASE_IN_CALL, /* a system call is under way, or may be made again */
};

struct stepper {
    int tid, memory;
    struct step_abilities abilities;
    uint64_t agent, agent_end;
    struct user_regs_struct registers;
    struct straight_run run; /* from where it stands */
    struct step_place passed[RUN_MOST_INSNS + 1];
    enum phase phase;
    int request; /* by which it was last resumed */
    bool is_stopped, is_group_stopped, repeats_request;
    bool has_breakpoint, is_repeating, has_loaded_flags;
    int signal; /* to be delivered */
    bool is_fault, enters_handler;
    struct step_mask mask;
    long call;
    uint64_t call_argument, call_stack, call_began_ns;
    uint64_t sequence_word, hidden_sequence;
};

static bool read_memory(const struct stepper *stepper, uint64_t address, void *bytes, size_t size)
{
    return pread(stepper->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool write_memory(const struct stepper *stepper, uint64_t address, const void *bytes,
                         size_t size)
{
    return pwrite(stepper->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool has_trap_flag_at(const struct stepper *stepper, uint64_t address)
{
    uint16_t flags = 0;
    return read_memory(stepper, address, &flags, sizeof flags) && flags & trap_flag;
}

static void clear_trap_flag_at(const struct stepper *stepper, uint64_t address)
{
    uint16_t flags;
    if (read_memory(stepper, address, &flags, sizeof flags) && flags & trap_flag) {
        flags &= ~trap_flag;
        write_memory(stepper, address, &flags, sizeof flags);
    }
}

static void store_registers(const struct stepper *stepper)
{
    registers_store(stepper->tid, &stepper->registers);
}

static uint64_t pc_of(const struct stepper *stepper)
{
    return registers_pc(&stepper->registers);
}

static uint64_t stack_of(const struct stepper *stepper)
{
    return registers_stack_pointer(&stepper->registers);
}

/* Each step would start the sequence again. */
static void hide_sequence(struct stepper *stepper)
{
    uint64_t sequence, none = 0;
    if (stepper->sequence_word &&
        read_memory(stepper, stepper->sequence_word, &sequence, sizeof sequence) && sequence &&
        write_memory(stepper, stepper->sequence_word, &none, sizeof none))
        stepper->hidden_sequence = sequence;
}

static bool is_in_agent(const struct stepper *stepper)
{
    return pc_of(stepper) >= stepper->agent && pc_of(stepper) < stepper->agent_end;
}

static void show_sequence(struct stepper *stepper)
{
    if (stepper->hidden_sequence && is_in_agent(stepper))
        write_memory(stepper, stepper->sequence_word, &stepper->hidden_sequence, sizeof(uint64_t));
    stepper->hidden_sequence = 0;
}

static const char ignores_traps[] = "the program ignores SIGTRAP, which a step would undo";

struct error *stepper_open(int tid, struct step_abilities abilities, uint64_t agent,
                           uint64_t agent_end, struct stepper **out)
{
    if (signal_is_in(tid, "SigIgn", SIGTRAP))
        return error_new("%s", ignores_traps);
    auto_close int memory = proc_open(tid, "mem", O_RDWR);
    struct error *err = tracee_watch(tid);
    if (err)
        return err;
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    *out = allocate(1, sizeof **out);
    **out = (struct stepper){.tid = tid,
                             .memory = memory,
                             .abilities = abilities,
                             .agent = agent,
                             .agent_end = agent_end,
                             .request = PTRACE_SYSCALL,
                             .mask.tid = tid};
    memory = -1;
    return NULL;
}

static void look_ahead(struct stepper *stepper)
{
    uint8_t bytes[RUN_MOST_BYTES];
    ssize_t size = pread(stepper->memory, bytes,
                         stepper->abilities.branch_steps ? sizeof bytes : INSN_MOST_BYTES,
                         (off_t)pc_of(stepper));
    straight_run_find(bytes, MAX(size, 0), pc_of(stepper), stepper->abilities.branch_steps,
                      &stepper->run);
}

static void end_for(struct step_report *report, const char *obstacle)
{
    report->must_end = true;
    report->obstacle = obstacle;
}

/* Whether the instruction that is next can be stepped. */
static void check_next(const struct stepper *stepper, struct step_report *report)
{
    long call = registers_next_call(&stepper->registers);
    enum step_hazard hazard = stepper->run.hazard;
    if (hazard == HAZARD_LOADS_FLAGS && has_trap_flag_at(stepper, stack_of(stepper)))
        end_for(report, "the program sets the trap flag itself");
    if (stepper->run.places[0].insn.kind == INSN_BREAKPOINT &&
        step_mask_blocks_traps(&stepper->mask))
        end_for(report, "the program traps with SIGTRAP blocked");
    if (stepper->run.places[0].insn.kind == INSN_SYSCALL &&
        (call == SYS_exit || call == SYS_exit_group || call == SYS_execve || call == SYS_execveat))
        end_for(report, NULL);
}

/* It has run `done` instructions of its run, and stands somewhere new. */
static void arrive(struct stepper *stepper, size_t done, enum step_event event,
                   struct step_report *report)
{
    size_t count = 0;
    for (size_t i = 1; i < done; i++)
        stepper->passed[count++] = stepper->run.places[i];
    look_ahead(stepper);
    stepper->passed[count++] = stepper->run.places[0];
    report->event = event;
    report->places = stepper->passed;
    report->count = count;
    check_next(stepper, report);
}

static bool is_restarting(const struct user_regs_struct *registers)
{
    return result_restarts(-(int64_t)registers_call_error(registers));
}

static bool was_interrupted(const struct user_regs_struct *registers)
{
    return registers_call_error(registers) == EINTR;
}

/* For a call that only we have interrupted. Returns whether the program's own instruction will make
 * it again. */
static bool resume_call(struct stepper *stepper)
{
    struct resumption resumption = {0};
    struct sleep sleep = {.is_asleep = true, .began_ns = stepper->call_began_ns};
    resumption_plan(stepper->tid, &sleep, &stepper->registers, &resumption);
    stepper->registers = resumption_registers(stepper->tid, &stepper->registers, &resumption);
    stepper->call_began_ns = monotonic_ns();
    store_registers(stepper);
    return !resumption.needs_code;
}

static void take_call_stop(struct stepper *stepper, struct step_report *report)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, stepper->tid, sizeof info, &info);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        stepper->call = (long)info.entry.nr;
        stepper->call_argument = info.entry.args[0];
        stepper->call_stack = info.stack_pointer;
        stepper->call_began_ns = monotonic_ns();
        stepper->phase = stepper->phase == PHASE_CATCHING_UP ? PHASE_CATCHING_UP : PHASE_IN_CALL;
        return;
    }
    long call = stepper->call;
    if ((stepper->phase == PHASE_CATCHING_UP && call != SYS_rt_sigprocmask) ||
        is_restarting(&stepper->registers))
        return;
    report->has_called = stepper->phase != PHASE_CATCHING_UP;
    if (stepper->phase == PHASE_CATCHING_UP)
        stepper->sequence_word = sequence_word_of(stepper->tid);
    stepper->phase = PHASE_RUNNING;
    step_mask_read(&stepper->mask);
    if (call == SYS_rt_sigreturn)
        step_mask_note_return(&stepper->mask);
    report->has_remapped = call == SYS_mmap || call == SYS_munmap || call == SYS_mremap;
    report->signal_frame = signal_frame_returned_from(stepper->call_stack);
    if (!stepper->is_repeating)
        arrive(stepper, 1, call == SYS_rt_sigreturn ? STEP_SIGNAL_RETURN : STEP_MOVED, report);
    stepper->is_repeating = false;
    if (registers_have_trap_flag(&stepper->registers))
        end_for(report, "the program sets the trap flag itself");
    if (call == SYS_rt_sigaction && stepper->call_argument == SIGTRAP &&
        signal_is_in(stepper->tid, "SigIgn", SIGTRAP))
        end_for(report, ignores_traps);
}

static void take_handler(struct stepper *stepper, struct step_report *report)
{
    uint64_t frame = stack_of(stepper);
    stack_t alternate = {0};
    clear_trap_flag_at(stepper, signal_frame_flags(frame));
    read_memory(stepper, signal_frame_context(frame) + offsetof(ucontext_t, uc_stack), &alternate,
                sizeof alternate);
    step_mask_read(&stepper->mask);
    stepper->phase = PHASE_RUNNING;
    stepper->is_repeating = false;
    report->signal_frame = frame;
    report->signal_stack = (uint64_t)alternate.ss_sp;
    report->signal_stack_size = alternate.ss_size;
    report->is_fault = stepper->is_fault;
    arrive(stepper, 0, STEP_HANDLER, report);
}

static void take_step(struct stepper *stepper, bool was_free, struct step_report *report)
{
    const struct straight_run *run = &stepper->run;
    uint64_t pc = pc_of(stepper);
    size_t done = stepper->request == branch_step_request ? straight_run_done(run, pc) : 1;
    const struct step_place *last = &run->places[done - 1];
    stepper->has_loaded_flags = run->hazard == HAZARD_LOADS_FLAGS;
    if (run->hazard == HAZARD_SAVES_FLAGS)
        clear_trap_flag_at(stepper, stack_of(stepper));
    stepper->is_repeating = run->hazard == HAZARD_REPEATS && pc == last->address;
    if (stepper->is_repeating)
        return;
    if (!was_free && !step_may_lead_to(last, pc))
        end_for(report, "it met a restartable sequence, which every step would start again");
    else
        arrive(stepper, done, STEP_MOVED, report);
}

static void take_signal(struct stepper *stepper, const siginfo_t *info, struct step_report *report)
{
    int signal = stepper->signal = info->si_signo;
    stepper->enters_handler = signal_is_in(stepper->tid, "SigCgt", signal);
    if (stepper->enters_handler)
        step_mask_note_handler(&stepper->mask, info);
    stepper->is_fault = info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS ||
                                              signal == SIGILL || signal == SIGFPE);
    if (stepper->phase == PHASE_RUNNING && pc_of(stepper) != stepper->run.places[0].address)
        arrive(stepper, straight_run_before(&stepper->run, pc_of(stepper)), STEP_MOVED, report);
    bool had_returned = !is_restarting(&stepper->registers);
    bool repeats = !stepper->enters_handler && resume_call(stepper);
    if (had_returned && is_restarting(&stepper->registers)) {
        stepper->phase = PHASE_IN_CALL;
        stepper->is_repeating = repeats;
    }
    if (signal == SIGTRAP && step_mask_blocks_traps(&stepper->mask))
        end_for(report, "the program has a SIGTRAP blocked and pending");
}

struct step_report stepper_take(struct stepper *stepper, int status)
{
    struct step_report report = {.event = STEP_NOTHING};
    siginfo_t info = {0};
    stepper->is_stopped = true;
    stepper->repeats_request = status >> 8;
    stepper->is_group_stopped = stepper->repeats_request && (uint8_t)status != SIGTRAP;
    if (stepper->repeats_request || !registers_load(stepper->tid, &stepper->registers))
        return report;
    report.stack_pointer = stack_of(stepper);
    bool was_free = stepper->has_breakpoint, awaited_handler = stepper->enters_handler;
    if (was_free)
        set_breakpoint(stepper->tid, 0);
    stepper->has_breakpoint = stepper->enters_handler = false;
    if (status == SYSCALL_STOP) {
        stepper->is_repeating &= !was_free;
        take_call_stop(stepper, &report);
        return report;
    }
    /* Before a popf, the kernel takes the flag for the program's own. */
    if (registers_have_trap_flag(&stepper->registers)) {
        registers_clear_trap_flag(&stepper->registers);
        store_registers(stepper);
    }
    ptrace(PTRACE_GETSIGINFO, stepper->tid, 0, &info);
    if (status == SIGTRAP && awaited_handler && info.si_code == SIGTRAP)
        take_handler(stepper, &report);
    else if (status == SIGTRAP && info.si_code == (was_free ? TRAP_HWBKPT : TRAP_TRACE))
        take_step(stepper, was_free, &report);
    else if (info.si_signo)
        take_signal(stepper, &info, &report);
    return report;
}

static int request_for(struct stepper *stepper, enum step_length length)
{
    const struct step_place *next = stepper->run.places;
    if (stepper->enters_handler) {
        step_mask_apply(&stepper->mask, MASK_OWN);
        show_sequence(stepper);
        return PTRACE_SINGLESTEP;
    }
    if (stepper->phase != PHASE_RUNNING || stepper->run.hazard == HAZARD_ENTERS_KERNEL) {
        bool is_before_call =
            stepper->phase == PHASE_RUNNING && !was_interrupted(&stepper->registers);
        step_mask_apply(&stepper->mask, is_before_call ? MASK_TO_STEP : MASK_OWN);
        return PTRACE_SYSCALL;
    }
    /* A call such as epoll_pwait may have left its own mask, for the signal that comes next. */
    if (!was_interrupted(&stepper->registers))
        step_mask_apply(&stepper->mask, MASK_TO_STEP);
    if (is_in_agent(stepper))
        hide_sequence(stepper);
    stepper->has_breakpoint = (length == STEP_OVER || stepper->is_repeating) &&
                              stepper->abilities.breakpoints &&
                              set_breakpoint(stepper->tid, next->address + next->insn.length);
    if (stepper->has_breakpoint)
        return PTRACE_SYSCALL;
    return length == STEP_RUN && stepper->run.count > 1 ? branch_step_request : PTRACE_SINGLESTEP;
}

void stepper_resume(struct stepper *stepper, enum step_length length)
{
    if (length == STEP_PAST) {
        registers_set_pc(&stepper->registers, pc_of(stepper) + stepper->run.places[0].insn.length);
        store_registers(stepper);
        look_ahead(stepper);
    }
    if (!stepper->repeats_request)
        stepper->request = request_for(stepper, length);
    /* From a popf on, the kernel takes the flag for the program's own, and would leave it set if we
     * died. A resumption that is no step ends that, and this one stops again at once. */
    bool pauses = stepper->has_loaded_flags && !ptrace(PTRACE_INTERRUPT, stepper->tid, 0, 0);
    ptrace(stepper->is_group_stopped ? PTRACE_LISTEN
           : pauses                  ? PTRACE_CONT
                                     : stepper->request,
           stepper->tid, 0, (long)stepper->signal);
    stepper->has_loaded_flags = false;
    stepper->signal = 0;
    stepper->is_stopped = false;
}

/* A trap is on its way, or there already. */
static bool awaits_trap(const struct stepper *stepper)
{
    return stepper->request != PTRACE_SYSCALL || stepper->has_breakpoint;
}

bool stepper_is_prompt(const struct stepper *stepper)
{
    return awaits_trap(stepper) && !stepper->is_group_stopped;
}

/* False if it has ended. That is left for the caller of waitid to collect. */
static bool await_stop(struct stepper *stepper)
{
    for (int status;; usleep(CLOSING_NAP_US)) {
        siginfo_t info = {0};
        if (waitid(P_PID, stepper->tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) ||
            (info.si_pid && (info.si_code != CLD_TRAPPED || info.si_status == EXEC_STOP)))
            return false;
        if (info.si_pid && stepper_collect(stepper->tid, &status)) {
            stepper_take(stepper, status);
            return true;
        }
        if (process_is_dying(stepper->tid))
            return false;
    }
}

/* A trap of ours that is left pending would kill the program. */
bool stepper_halt(struct stepper *stepper)
{
    if (stepper->is_stopped)
        return true;
    if (!stepper_is_prompt(stepper))
        ptrace(PTRACE_INTERRUPT, stepper->tid, 0, 0);
    if (!await_stop(stepper))
        return false;
    while (stepper->repeats_request && awaits_trap(stepper))
        if (ptrace(stepper->request, stepper->tid, 0, 0) || !await_stop(stepper))
            return false;
    return true;
}

void stepper_close(struct stepper *stepper)
{
    if (stepper && stepper_halt(stepper)) {
        if (registers_load(stepper->tid, &stepper->registers))
            resume_call(stepper);
        step_mask_apply(&stepper->mask, MASK_OWN);
        show_sequence(stepper);
        ptrace(PTRACE_DETACH, stepper->tid, 0, (long)stepper->signal);
    }
    stepper_forget(stepper);
}

void stepper_forget(struct stepper *stepper)
{
    if (stepper)
        close_indirect(&stepper->memory);
    free(stepper);
}
