/* Checks a plan by its result. The patched image and the stubs are decoded again, by other means
 * than the planner's: they must do the same as the original, instruction for instruction, and pass
 * exactly the planned probes. */
#pragma once

#include "plan/code_map.h"

/* Refuses the functions of each group that fails, and counts the failures in the plan's totals. Of
 * the map it trusts only where execution can arrive, and which probes are wanted. */
void verify_plan(const struct code_map *map, struct plan *plan);
