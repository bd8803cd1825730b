/* Checks a plan by its result. The patched image is decoded again, and run beside the original from
 * every place where execution can enter what was changed: both must do the same, instruction for
 * instruction, and pass exactly the planned probes. */
#pragma once

#include "plan/code_map.h"

/* Refuses the functions of each group that fails, and counts the failures in the plan's totals. Of
 * the map it trusts only where execution can arrive. */
void verify_plan(const struct code_map *map, struct plan *plan);
