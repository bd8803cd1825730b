/* Looks among all processes, and at those that we did not start.
 *
 * A port to a system without namespaces gives 0 for every one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

typedef VECTOR(int) id_list;

/* In rising order. */
void process_list_all(id_list *pids);

void process_threads(int pid, id_list *tids);
/* Those of its first thread. */
void process_children(int pid, id_list *children);

/* A thread of it that has not ended, or 0. Its leader may have. */
int process_live_thread(int pid);

/* A number for its PID namespace, or 0 if that is ours. */
uint64_t process_foreign_namespace(int pid);

/* Our id for the thread that is `inner` in that namespace, or 0. It is looked for first in process
 * `likely`. */
int process_outer_id(uint64_t namespace, int likely, int inner);

/* The size of a recorder's buffer that the process has at `address`, or 0. */
size_t process_buffer_size(int tid, uint64_t address);
/* Whether it has this one, anywhere. */
bool process_has_buffer(int tid, int fd);

typedef VECTOR(uint64_t) address_list;

/* Where each piece of code that has no file ends. */
void process_anonymous_code_ends(int tid, address_list *ends);
