#include "target/linux/witness.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target/linux/proc.h"

#define STACK_SIZE 16384

/* It shares our memory, errno included, so it makes only calls that can't fail. */
__attribute__((no_sanitize("address", "thread"))) static int stand_by(void *parent)
{
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    syscall(SYS_prctl, PR_SET_NAME, "witness"); /* out of the way of `pkill fluoro` */
    if (syscall(SYS_getppid) == (long)parent)
        syscall(SYS_pause);
    return 0;
}

void witness_start(struct witness *witness)
{
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    witness->stack = allocate(1, STACK_SIZE);
    /* With no signal at its end, it is no child to an ordinary wait. */
    witness->pid = clone(stand_by, (char *)witness->stack + STACK_SIZE, CLONE_VM | CLONE_FILES,
                         (void *)(long)getpid());
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

bool witness_saw(struct witness *witness, int signal)
{
    uint64_t bit = 1ULL << (signal - 1);
    /* A signal stays pending in it for good, so another takes over. */
    if (witness->pid > 0 && proc_pending_signals(witness->pid) & bit) {
        struct witness older = *witness;
        witness_start(witness);
        witness->seen |= proc_pending_signals(older.pid);
        witness_stop(&older);
    }
    bool saw = witness->seen & bit;
    witness->seen &= ~bit;
    return saw;
}

void witness_stop(struct witness *witness)
{
    if (witness->pid > 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, __WALL);
    free(witness->stack);
}
