/* Stands in for the recorder where a plan has blocks, or only counts. A block that ran is an event
 * of the kind SITE_BLOCK_LOG. */
#pragma once

#include "plan/machine.h"
#include "plan/stubs.h"

typedef VECTOR(struct machine_event) event_list;

/* Adds the block that starts at `at`, if one does. */
void expect_block(const struct plan *plan, uint64_t at, event_list *events);

/* Gives this thread a channel, and lays out the request's counters. `variety` chooses
 * whether the counters are on, off, or past those that have a place. */
void block_reports_begin(const struct plan *plan, struct stub_request *request, uint64_t variety);

/* Turns the block logs or counts that were fired into such events as are expected. Counts have no
 * order and no exits, so then neither list has. */
void block_reports_end(const struct plan *plan, const struct stub_request *request,
                       event_list *expected, event_list *fired);
