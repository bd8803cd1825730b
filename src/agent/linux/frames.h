/* Ways to end a system call that the program is about to make. */
#pragma once

#include "agent/core/agent.h"

/* The largest errno. */
#define LAST_ERROR 4095

static inline void finish(struct syscall_frame *frame, long result)
{
    frame->number = result;
    frame->go_to = frame->after;
}

/* Makes the call for the program. Returns whether it succeeded. */
static inline bool perform(struct syscall_frame *frame)
{
    const uint64_t *a = frame->arguments;
    finish(frame, program_call(frame->number, a[0], a[1], a[2], a[3], a[4], a[5]));
    return frame->number >= 0 || frame->number < -LAST_ERROR;
}

static inline bool is_finished(const struct syscall_frame *frame)
{
    return frame->go_to == frame->after;
}
