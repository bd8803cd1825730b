/* Makes a sample's stack whole. Its copy holds only the innermost frames, but the calls that are
 * open at its time are known: those further out, those that made a tail call, and zones. */
#pragma once

#include "record/drain/tasks.h"
#include "source/kernel/feed.h"

/* For a record of KERNEL_STACK, when the thread's events have been taken up to its `tick`. */
void sampled_stacks_write(struct tasks *tasks, struct task *task,
                          const struct waiting_record *record, uint64_t tick);
