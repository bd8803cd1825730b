/* `--clock none`: the counters that probes keep in place of events. See agent/blocks.h. */
#pragma once

#include "agent/blocks.h"
#include "record/drain/nesting.h"

/* Sees to it that only channels that suit counting are handed out. A struct counters must follow.
 */
void counts_prepare(struct shared *shared);

/* Adds up the counters, and writes those of each function that ran. Returns the calls in all. */
uint64_t counts_write(struct nesting *nesting, struct modules *modules, struct shared *shared);
