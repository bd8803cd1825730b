/* Puts the kernel's records among each thread's own events, in the order of time.
 *
 * A thread writes its events only while it runs outside the kernel. So all records from before an
 * event are in the rings by the time that we see the event, and each event proves that the thread
 * is back from its system call and on a processor. */
#pragma once

#include "record/drain/tasks.h"
#include "source/kernel/feed.h"

/* After a look at how far the thread has written, and before reading that. Returns how many records
 * came in. */
uint64_t kernel_merge_prepare(struct tasks *tasks, struct task *task);

/* Writes the records from before the first event. Returns how many of the events come before the
 * next record: at least one. */
size_t kernel_merge(struct tasks *tasks, struct task *task, const struct raw_event *events,
                    size_t count);

/* After reading: writes the records of a thread that has had no event for a while. */
void kernel_merge_idle(struct tasks *tasks, struct task *task);

/* Writes the records up to the thread's end, and lets go of its track. */
void kernel_merge_end(struct tasks *tasks, struct task *task, uint64_t tick);
