/* A host's tie to the program whose library started it.
 *
 * A port supplies it together with the other end, lib/system.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/services.h"
#include "base/error.h"

/* Leaves the program's session, and drops the descriptors and signal state that came from it. Gives
 * the program's id. */
must_check struct error *library_link_open(int *pid);

/* `memory_fd` is -1 where the greeting holds an error. */
void library_link_greet(const struct greeting *greeting, int memory_fd, const void *code,
                        size_t size);

/* Whether every process of the program has ended, or closed its end. */
bool library_link_is_closed(void);

/* Collects the threads that died while we held them. */
void library_link_reap(void);
