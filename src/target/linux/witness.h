/* Tells whether a signal was sent to us alone or to our whole process group, which the kernel
 * doesn't say. The witness is an idle process in the group that blocks every signal. The kernel
 * signals the newest of a group first, so it has the signal by the time that we do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All calls must come from one thread, with which the witness ends. */
struct witness {
    int pid;
    void *stack;
    uint64_t seen; /* signals that earlier witnesses had, and that we have yet to ask about */
};

void witness_start(struct witness *witness);
bool witness_saw(struct witness *witness, int signal);
void witness_stop(struct witness *witness);
