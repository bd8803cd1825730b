/* Leaves the processes of an attached recording as they were. */
#pragma once

#include "os/census.h"
#include "record/recording.h"

/* That is the one that was attached to, and all that it has started since: none of the `older`. The
 * recording must have stopped. */
must_check struct error *leave_processes(struct recording *recording, const id_list *older);
