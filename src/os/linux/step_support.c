#include "os/linux/step_support.h"

#include <linux/rseq.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "os/linux/proc.h"
#include "os/process.h"
#include "os/stepper.h"

#define DEBUG_CONTROL 7
#define FIRST_BREAKPOINT_ON 1

/* Two runs of nops. A branch step ends where the second starts. */
__asm__(".pushsection .text\n"
        "step_course: int3\n"
        "nop; nop; nop; nop\n"
        "jmp step_course_middle\n"
        "nop\n"
        "step_course_middle: nop; nop; nop; nop\n"
        "step_course_end: nop; nop\n"
        "int3\n"
        "ret\n"
        ".popsection");
#pragma GCC visibility push(hidden)
void step_course(void);
extern const char step_course_middle[], step_course_end[];
#pragma GCC visibility pop

bool set_breakpoint(int tid, uint64_t address)
{
    if (address && ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[0]), address))
        return false;
    return !ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[DEBUG_CONTROL]),
                   address ? FIRST_BREAKPOINT_ON : 0L);
}

/* 0 if it has ended instead. */
static uint64_t next_stop_of(int pid)
{
    siginfo_t info = {0};
    struct user_regs_struct registers;
    int status;
    bool has_stopped = !waitid(P_PID, pid, &info, WEXITED | WSTOPPED | WNOWAIT) &&
                       info.si_code == CLD_TRAPPED && stepper_collect(pid, &status);
    return has_stopped && !ptrace(PTRACE_GETREGS, pid, 0, &registers) ? registers.rip : 0;
}

struct step_abilities step_abilities_probe(void)
{
    struct step_abilities abilities = {0};
    int pid = fork();
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            step_course();
        _exit(0);
    }
    if (pid < 0)
        return abilities;
    if (next_stop_of(pid)) {
        abilities.branch_steps = !ptrace(PTRACE_SINGLEBLOCK, pid, 0, 0) &&
                                 next_stop_of(pid) == (uint64_t)step_course_middle;
        abilities.breakpoints = set_breakpoint(pid, (uint64_t)step_course_end) &&
                                !ptrace(PTRACE_CONT, pid, 0, 0) &&
                                next_stop_of(pid) == (uint64_t)step_course_end;
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return abilities;
}

bool signal_is_in(int tid, const char *set, int signal)
{
    auto_free char *status = proc_read(tid, "status", NULL);
    auto_free char *label = string_format("\n%s:", set);
    const char *found = status ? strstr(status, label) : NULL;
    return found && strtoull(found + strlen(label), NULL, 16) >> (signal - 1) & 1;
}

uint64_t sequence_word_of(int tid)
{
    /* Linux 5.13's PTRACE_GET_RSEQ_CONFIGURATION, which older headers lack. */
    const int get_configuration = 0x420f;
    uint64_t configuration[3] = {0};
    ptrace(get_configuration, tid, sizeof configuration, configuration);
    return configuration[0] ? configuration[0] + offsetof(struct rseq, rseq_cs) : 0;
}

void stepper_hush(bool is_hushed)
{
    struct sigaction action;
    sigaction(SIGCHLD, NULL, &action);
    action.sa_flags = (action.sa_flags & ~SA_NOCLDSTOP) | (is_hushed ? SA_NOCLDSTOP : 0);
    sigaction(SIGCHLD, &action, NULL);
}

int stepper_wait(void)
{
    siginfo_t info = {0};
    waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL);
    return info.si_code == CLD_TRAPPED && !(info.si_status >> 8) ? info.si_pid : 0;
}

bool stepper_collect(int tid, int *status)
{
    siginfo_t info = {0};
    waitid(P_PID, tid, &info, WSTOPPED | WNOHANG | __WALL);
    *status = info.si_status;
    return info.si_pid;
}

bool stepper_reap(int tid)
{
    siginfo_t info = {0};
    if (waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL))
        return true;
    return info.si_pid && info.si_code != CLD_TRAPPED && waitpid(tid, NULL, __WALL) == tid;
}

static bool find_file(int tid, uint64_t address, struct step_mapping *found)
{
    code_mapping_list files = {0};
    process_code_mappings(tid, &files);
    vector_each (file, &files)
        if (address >= file->start && address < file->end)
            *found = (struct step_mapping){file->start,       file->end,
                                           file->file_offset, process_open_mapping(tid, file),
                                           file->is_program,  false};
    code_mappings_free(&files);
    return found->end;
}

bool process_mapping_at(int tid, uint64_t address, struct step_mapping *found)
{
    *found = (struct step_mapping){.fd = -1};
    if (find_file(tid, address, found))
        return true;
    auto_vector mapping_list mappings = {0};
    auto_free char *text = proc_mappings(tid, &mappings);
    vector_each (mapping, &mappings)
        if (address >= mapping->start && address < mapping->end)
            *found = (struct step_mapping){.start = mapping->start,
                                           .end = mapping->end,
                                           .fd = -1,
                                           .is_vdso = strcmp(mapping->path, "[vdso]") == 0};
    return found->end;
}
