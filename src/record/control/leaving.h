/* Leaves the processes of an attached recording as they were. */
#pragma once

#include "patch/table.h"
#include "target/inspect.h"

/* That is the `first`, which was attached to, and all that it has started since: none of the
 * `older`. The recording must have stopped. */
must_check struct error *leave_processes(const struct patch_table *table, int first,
                                         uint64_t cookie, const id_list *older,
                                         uint64_t *longest_pause_ns);
