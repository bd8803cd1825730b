/* Programs that leave the planner little room: tiny functions, packed tightly, that branch, loop,
 * switch and call each other. They always end, and their result depends on the path taken. */
#pragma once

#include "binary/sample.h"

#define RANDOM_MOST_FUNCTIONS 12

struct sample random_program(uint64_t seed);
