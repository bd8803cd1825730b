/* The recorder's innermost loop: it turns plain calls and returns into symbols and deltas. */
#pragma once

#include "agent/protocol.h"
#include "record/drain/stacks.h"

/* Events come from another core's cache, which can be 150 ns away. */
#define EVENTS_AHEAD 128

struct plain_run {
    const uint16_t *known; /* as `symbols` in struct nesting */
    size_t known_count;
    /* A tick's edge at or before the first event, and 2^64 ticks a cycle. Both are scaled for a
     * clock in the top bits of a word, where it wraps by itself. */
    uint64_t edge, reciprocal;
    uint16_t *symbols;
    uint8_t *deltas;
    struct stack_frame *top; /* with room for a frame for each event */
    bool has_brief_calls;
    /* As in struct nesting; none if tail calls need care. */
    const uint16_t *entries;
    size_t entry_count;
    size_t spare_symbols; /* room beyond one for each event */
    uint64_t elapsed;     /* set by the run */
};

/* Stops at the first event that needs care. Returns how many it took, and moves `symbols`,
 * `deltas` and `top` on. */
size_t plain_run_take(struct plain_run *run, const struct raw_event *events, size_t count);
