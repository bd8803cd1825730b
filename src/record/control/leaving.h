/* Leaves the processes of an attached recording as they were. */
#pragma once

#include "record/lifecycle/recording.h"
#include "target/inspect.h"

/* That is the one that was attached to, and all that it has started since: none of the `older`. The
 * recording must have stopped. */
must_check struct error *leave_processes(struct recording *recording, const id_list *older);
