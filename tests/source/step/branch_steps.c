/* Preloaded into fluoro, this stands in for a processor with branch steps, which no virtual machine
 * has: PTRACE_SINGLEBLOCK makes single steps until a branch is taken or something else happens. */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "isa/decode.h"

typedef long ptrace_function(enum __ptrace_request request, ...);

/* Where the thread goes if its next instruction is no taken branch, or 0. */
static uint64_t next_in_line(ptrace_function *real, pid_t tid)
{
    struct user_regs_struct registers;
    struct insn insn;
    real(PTRACE_GETREGS, tid, 0, &registers);
    const long words[] = {real(PTRACE_PEEKTEXT, tid, registers.rip, 0),
                          real(PTRACE_PEEKTEXT, tid, registers.rip + sizeof(long), 0)};
    bool may_run_on = insn_decode((const uint8_t *)words, sizeof words, registers.rip, &insn) &&
                      insn_falls_through(insn.kind) && !insn_is_call(insn.kind);
    return may_run_on ? registers.rip + insn.length : 0;
}

static long step_to_branch(ptrace_function *real, pid_t tid, void *signal)
{
    for (;; signal = NULL) {
        uint64_t next = next_in_line(real, tid);
        struct user_regs_struct registers;
        siginfo_t stop = {0};
        if (real(PTRACE_SINGLESTEP, tid, 0, signal))
            return -1;
        waitid(P_PID, tid, &stop, WEXITED | WSTOPPED | WNOWAIT | __WALL);
        if (stop.si_code != CLD_TRAPPED || stop.si_status != SIGTRAP ||
            real(PTRACE_GETREGS, tid, 0, &registers) || registers.rip != next)
            return 0;
    }
}

long ptrace(enum __ptrace_request request, ...)
{
    ptrace_function *real = (ptrace_function *)dlsym(RTLD_NEXT, "ptrace");
    va_list arguments;
    va_start(arguments, request);
    pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);
    return request == PTRACE_SINGLEBLOCK ? step_to_branch(real, tid, data)
                                         : real(request, tid, address, data);
}
