/* Gives each function of a module its kind of probes. */
#pragma once

#include "source/modules/modules.h"

/* Selects the functions that --timed names. It comes before the other. */
void kinds_select_timed(struct module *module, struct filter *filter, struct progress *progress);
/* After every other choice. */
void kinds_choose(const struct modules *modules, struct module *module);
/* Whether any function that calls the runtime may be counted. */
bool kinds_may_count_callers(const struct filter *filter);

/* How many counters to make room for, within the limits of process `pid`, or our own for 0. */
struct counter_layout kinds_lay_out_counters(const struct filter *filter, int pid);
