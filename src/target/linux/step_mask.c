#include "target/linux/step_mask.h"

#include <sys/ptrace.h>

#include "target/process.h"

#define BIT_OF(signal) (1ULL << ((signal)-1))
/* The kernel takes away the handler of a fault that is blocked. */
#define FAULTS                                                                                     \
    (BIT_OF(SIGSEGV) | BIT_OF(SIGBUS) | BIT_OF(SIGILL) | BIT_OF(SIGFPE) | BIT_OF(SIGTRAP) |        \
     BIT_OF(SIGSYS))
/* Handlers then get a fifth of the steps. */
#define STEPS_PER_HANDLER_STEP 4
/* What a process sends itself it may expect before its next instruction, but hardly so many. */
#define MOST_OWN_IN_A_ROW 32

void step_mask_read(struct step_mask *mask)
{
    ptrace(PTRACE_GETSIGMASK, mask->tid, sizeof mask->own, &mask->own);
    mask->applied = mask->own;
}

void step_mask_apply(struct step_mask *mask, enum mask_use use)
{
    uint64_t wanted = mask->own;
    if (use != MASK_OWN && mask->steps++ < mask->held_until)
        wanted |= mask->flooding;
    if (use != MASK_OWN)
        wanted &= ~BIT_OF(SIGTRAP);
    if (wanted != mask->applied)
        ptrace(PTRACE_SETSIGMASK, mask->tid, sizeof wanted, &wanted);
    mask->applied = wanted;
}

bool step_mask_blocks_traps(const struct step_mask *mask)
{
    return mask->own & BIT_OF(SIGTRAP);
}

static bool may_wait(const struct step_mask *mask, const siginfo_t *info)
{
    bool is_sent =
        info->si_code == SI_USER || info->si_code == SI_TKILL || info->si_code == SI_QUEUE;
    if (BIT_OF(info->si_signo) & FAULTS)
        return false;
    return !is_sent || info->si_pid != process_of_thread(mask->tid) ||
           (mask->streak >= MOST_OWN_IN_A_ROW && info->si_signo < __SIGRTMIN);
}

void step_mask_note_handler(struct step_mask *mask, const siginfo_t *info)
{
    /* The step that it interrupted has been counted. */
    bool is_in_a_row = mask->returned_at && mask->steps <= mask->returned_at + 1;
    mask->streak = is_in_a_row ? mask->streak + 1 : 0;
    if (!is_in_a_row) {
        mask->streak_from = mask->steps;
        mask->flooding = 0;
    } else if (may_wait(mask, info)) {
        mask->flooding |= BIT_OF(info->si_signo);
    }
}

void step_mask_note_return(struct step_mask *mask)
{
    mask->returned_at = mask->steps;
    mask->held_until = mask->steps + STEPS_PER_HANDLER_STEP * (mask->steps - mask->streak_from);
}
