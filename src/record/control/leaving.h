/* Leaves the processes of an attached recording as they were. */
#pragma once

#include "patch/table.h"
#include "target/inspect.h"

must_check struct error *leave_process(const struct patch_table *table, int pid, uint64_t cookie,
                                       uint64_t *longest_pause_ns);

/* Those that were `joined`, and all that they have started since: none of the
 * `older`. The recording must have stopped. */
must_check struct error *leave_processes(const struct patch_table *table, const id_list *joined,
                                         uint64_t cookie, const id_list *older,
                                         uint64_t *longest_pause_ns);
