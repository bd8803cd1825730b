/* `--args`: gives the values that probes send to their calls. */
#pragma once

#include "record/drain/nesting.h"

/* Takes a BLOB_VALUES. False if it is unsound. */
bool values_receive(struct nesting *nesting, struct nested_thread *thread,
                    const struct payload *blob, uint64_t tick);
