/* Ranks functions for muting, from the latest events that the encoder holds. */
#pragma once

#include "trace/encoder.h"

struct hot_function {
    uint32_t id;
    uint32_t calls, returns;
    uint64_t ticks; /* of the calls that returned */
};

typedef VECTOR(struct hot_function) hot_list;

/* Looks at no more than `events`, and returns how many calls those held. The more calls a function
 * has and the shorter they are, the earlier it comes. */
uint64_t hottest_find(const struct encoder *encoder, size_t events, hot_list *functions);
