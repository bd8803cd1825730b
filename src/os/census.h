/* Looks among all processes, and at those that we did not start.
 *
 * A port to a system without namespaces gives 0 for every one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

typedef VECTOR(int) id_list;

/* In rising order. */
void census_processes(id_list *pids);

void census_threads(int pid, id_list *tids);
/* Those of its first thread. */
void census_children(int pid, id_list *children);

/* A thread of it that has not ended, or 0. Its leader may have. */
int census_live_thread(int pid);

/* A number for its PID namespace, or 0 if that is ours. */
uint64_t census_foreign_namespace(int pid);

/* Our id for the thread that is `inner` in that namespace, or 0. It is looked for first in process
 * `likely`. */
int census_outer_id(uint64_t namespace, int likely, int inner);

/* The size of a recorder's buffer that the process has at `address`, or 0. */
size_t census_buffer_size(int tid, uint64_t address);
/* Whether it has this one, anywhere. */
bool census_has_buffer(int tid, int fd);

typedef VECTOR(uint64_t) census_addresses;

/* Where each piece of code that has no file ends. */
void census_anonymous_code_ends(int tid, census_addresses *ends);
