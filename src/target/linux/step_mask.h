/* A stepped thread's signal mask, which is the program's whenever the kernel could show it.
 *
 * In between, it differs in two ways. SIGTRAP is unblocked, or a step would take away its handler.
 * And a signal that comes again before its handler is through, as a timer's does, is held back for
 * a while, or nothing else would ever run. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Start with `{.tid = …}`. */
struct step_mask {
    int tid;
    uint64_t own, applied;
    uint64_t flooding;   /* the signals to hold back, */
    uint64_t held_until; /* up to this step */
    uint64_t steps, returned_at, streak_from;
    unsigned streak; /* of handlers with nothing between them */
};

enum mask_use {
    MASK_OWN,
    /* Also on its way into a system call: should we die there, the trap flag is still set. */
    MASK_TO_STEP,
};

/* After a system call, and in a new handler. */
void step_mask_read(struct step_mask *mask);
void step_mask_apply(struct step_mask *mask, enum mask_use use);
bool step_mask_blocks_traps(const struct step_mask *mask);

void step_mask_note_handler(struct step_mask *mask, const siginfo_t *info);
void step_mask_note_return(struct step_mask *mask);
