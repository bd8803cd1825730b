/* Looks among all processes, and at those that we did not start. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

typedef VECTOR(int) id_list;

/* In rising order. */
void process_list_all(id_list *pids);

void process_threads(int pid, id_list *tids);
/* Those of all its threads. */
void process_children(int pid, id_list *children);
/* The last that this thread has started, or 0. */
int process_newest_child(int tid);

/* Whether it runs the very file that we do. */
bool process_is_like_us(int pid);

/* A thread of it that has not ended, or 0. Its leader may have. */
int process_live_thread(int pid);

/* Whether it may not grow its address space or its files at will. 0 stands for this process. */
bool process_has_size_limits(int pid);
/* Of all its threads, the ended ones too; it may lag by a tick of the scheduler. 0 if it is gone.
 */
uint64_t process_cpu_ns(int pid);

/* The size of a recorder's buffer that the process has at `address`, or 0. */
size_t process_buffer_size(int tid, uint64_t address);
/* Whether it has this one, anywhere. */
bool process_has_buffer(int tid, int fd);

typedef VECTOR(uint64_t) address_list;

/* Where each piece of code that has no file ends. */
void process_anonymous_code_ends(int tid, address_list *ends);
