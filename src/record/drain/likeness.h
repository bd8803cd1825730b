/* Tells stacks at the same address apart, by the return addresses that the agent saw on them. */
#pragma once

#include "agent/protocol.h"

/* Zeroed memory is one with nothing seen. */
struct likeness {
    uint64_t stack_pointer; /* from which the sightings count their words */
    uint32_t count;
    uint32_t sightings[MOST_SIGHTINGS]; /* the lowest first */
};

/* Takes the value of a MARK_SIGHTINGS. */
void likeness_add(struct likeness *likeness, uint64_t pair);

/* How many return addresses a stack that was left has in common with one that a thread comes to, or
 * -1 if they differ where both were seen. */
int likeness_compare(const struct likeness *left, const struct likeness *come_to);
