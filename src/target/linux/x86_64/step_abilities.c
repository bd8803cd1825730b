/* Tries the ways to step on a child of our own. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "target/linux/machine.h"
#include "target/stepper.h"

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
