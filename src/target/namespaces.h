/* Processes that know other ids and other files than we do, as in a container.
 *
 * A port to a system without namespaces finds every process to be in ours. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Whether what we are told of a process is about the one that has that id for us. */
must_check struct error *own_namespace_check(void);

/* A number for its PID namespace, or 0 if that is ours or can't be told. */
uint32_t process_foreign_namespace(int tid);

/* Our id for the thread that is `inner` in that namespace, or 0. Thread `neighbour` is in it, or
 * was a moment ago. */
int process_outer_id(uint32_t namespace, int neighbour, int inner);

/* The root of its files, for the caller to close; -1 if they are ours. */
int process_foreign_root(int tid);

/* What the thread calls the file that we are told is at `path`, as a pointer into that. NULL if it
 * lies outside its root. */
const char *process_own_path(int tid, const char *path);
