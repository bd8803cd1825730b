/* Works out what an installation needs written, and where threads must go to be safe from that.
 * Reads the process, which may be running, and changes nothing. */
#pragma once

#include "patch/installation.h"

/* The stubs must be built, unless it is only to be withdrawn. */
void changes_find(struct installation *installation, const struct patch_table *table, int tid);

/* Where a thread at `pc` must go on. `restart_pc` is as tracee_restart_pc gives. */
uint64_t changes_safe_pc(const struct installation *installation, int tid, uint64_t pc,
                         uint64_t restart_pc);

/* For a thread that this has moved from `pc`, past a door that is a call: the return address that
 * the door would have left. Else 0. */
uint64_t changes_skipped_call(const struct installation *installation, uint64_t pc);
