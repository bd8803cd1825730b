/* Puts together the data that a thread sends as a run of marks, and passes it on. */
#pragma once

#include "agent/protocol.h"
#include "base/buffer.h"

struct cargo {
    uint32_t serial, type, size;
    uint64_t step;
    buffer data;
};

/* Those that a thread has begun to send: more than one where a signal handler interrupted. */
struct cargo_hold {
    struct cargo *items;
    size_t count;
};

struct nesting;
struct strand;

void cargo_begin(struct nesting *nesting, struct strand *strand, const struct raw_event *event,
                 uint64_t step);

/* Takes marks of one cargo's data, which the first event must be. Returns how many. */
size_t cargo_take_data(struct nesting *nesting, struct strand *strand,
                       const struct raw_event *events, size_t count);

/* Counts what is unfinished as lost, and frees it. */
void cargo_abandon(struct nesting *nesting, struct strand *strand);
