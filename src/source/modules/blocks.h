/* `--blocks` and `--clock none`, as far as modules go: which functions are moved whole, what their
 * blocks and counters are called, and what the trace says of them. */
#pragma once

#include "source/modules/modules.h"
#include "trace/basic_blocks.h"

/* Plans the module again if the filter wants blocks of it, and selects those functions. */
void blocks_select(struct module *module, struct filter *filter, struct plan_options options);

/* Numbers the blocks and counters of a new module. Fails past their limits. */
must_check struct error *blocks_number(struct modules *modules, struct module *module);

/* The graph of a function that the plan has blocks of. Each block takes an outcome, in the form
 * that probes give. */
void block_graph_from_plan(const struct plan *plan, const struct image *image, uint32_t function,
                           struct block_graph *graph);

/* Writes the code of the functions whose blocks were recorded, and notes of those that were
 * refused. For after modules_finish. */
void blocks_finish(struct modules *modules, struct trace_writer *writer);
