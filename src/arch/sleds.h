/* The bytes of XRay's sleds. */
#pragma once

#include "arch/emit.h"
#include "binary/landmarks.h"

#define SLED_MOST_ARGUMENTS 3

struct sled_event {
    bool is_typed;
    uint8_t sources[SLED_MOST_ARGUMENTS]; /* the registers that hold its arguments */
};

unsigned sled_size(enum sled_kind kind);

/* Whether the bytes are such a sled as a compiler leaves: one instruction that goes on as if there
 * were no sled, and then bytes that don't run. */
bool sled_is_idle(enum sled_kind kind, struct cursor bytes);

/* False if the bytes are no idle sled of an event. */
bool sled_read_event(struct cursor bytes, struct sled_event *event);

/* A probe whose routine finds the event's arguments where a function finds its own. */
void emit_event_probe(struct code *code, const struct sled_event *event, bool is_narrow,
                      uint64_t routine, uint32_t site);
