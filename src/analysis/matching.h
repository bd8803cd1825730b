/* Finds the same functions in two traces, whose programs may have been rebuilt or renamed. */
#pragma once

#include "analysis/comparison.h"

/* Gives for each side the group of each of its functions, for the caller to free. Returns the
 * number of groups. Functions that cannot be told apart share one. */
size_t match_traces(struct trace *const traces[SIDES], uint32_t *groups[SIDES]);
