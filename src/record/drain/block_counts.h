/* Turns the counters of counted functions' blocks into the runs of each block and edge. */
#pragma once

#include "record/drain/nesting.h"

/* Once, at the end. */
void block_counts_write(struct nesting *nesting, struct modules *modules);
