/* The calling convention: where a function finds its values, and its frame. A port supplies one for
 * each pair of processor and system, and numbers the registers as its agent reads them. */
#pragma once

#include "agent/recipe.h"
#include "names/prototype.h"

/* The enum place of each of the first `count` parameters at the entry, or PLACE_NONE. */
void calling_place_parameters(const struct prototype *prototype, uint16_t *places, size_t count);
/* The same for a scalar result, at the return. */
uint16_t calling_place_of_result(const struct prototype *prototype);

/* The lowest address of the stack that a function may be using. */
uint64_t calling_lowest_in_use(uint64_t stack_pointer);

/* The stack pointer that the event of an entry holds, given the caller's from before the call. */
uint64_t calling_stack_in_event(uint64_t callers_stack_pointer);
