#include "target/linux/step_support.h"

#include <linux/rseq.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "target/linux/proc.h"
#include "target/stepper.h"

bool signal_is_in(int tid, const char *set, int signal)
{
    return proc_status_bits(tid, set) >> (signal - 1) & 1;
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

/* A signal stays with the thread until we resume it. Should we die, it is delivered, and that ends
 * the stepping before another instruction runs. */
bool stepper_collect(int tid, int *status)
{
    siginfo_t info = {0};
    waitid(P_PID, tid, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
    if (info.si_pid && info.si_status >= NSIG)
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
