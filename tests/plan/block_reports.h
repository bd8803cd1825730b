/* Stands in for the recorder where a plan has blocks, or only counts. A block that ran is an event
 * of the kind SITE_BLOCK_LOG. */
#pragma once

#include "plan/machine.h"
#include "plan/plan.h"

typedef VECTOR(struct machine_event) event_list;

/* Adds the block that starts at `at`, if one does. */
void expect_block(const struct plan *plan, uint64_t at, event_list *events);

/* Gives this thread a channel, and returns the number for the first counter. `variety` chooses
 * whether the counters are the thread's own, shared, or past those that can be its own. */
uint32_t block_reports_begin(const struct plan *plan, uint64_t variety);

/* Turns the block logs or counts that were fired into such events as are expected. Counts have no
 * order and no exits, so then neither list has. */
void block_reports_end(const struct plan *plan, uint32_t first_counter, event_list *expected,
                       event_list *fired);
