/* The bytes of XRay's sleds.
 *
 * A port whose sled_is_idle is always false treats sleds as any other code, and never needs the
 * rest. */
#pragma once

#include "binary/landmarks.h"
#include "isa/emit.h"

#define SLED_MOST_ARGUMENTS 3

struct sled_event {
    bool is_typed;
    uint8_t sources[SLED_MOST_ARGUMENTS]; /* the registers that hold its arguments */
    uint8_t call_at;
};

unsigned sled_size(enum sled_kind kind);

/* Whether the bytes are such a sled as a compiler leaves: one instruction that goes on as if there
 * were no sled, and then bytes that don't run. */
bool sled_is_idle(enum sled_kind kind, struct cursor bytes);

/* False if the bytes are no idle sled of an event. */
bool sled_read_event(struct cursor bytes, struct sled_event *event);

/* Once a runtime has turned a sled on, its head is what comes before its call or jump. A door
 * covers no more than that, so the stub holds a copy of the head, and goes on in the sled. In each
 * of these, `idle` is the sled in the file. */
#define SLED_HEAD_MOST_BYTES 22

unsigned sled_head_size(struct cursor idle);

/* Whether a sled that starts with these bytes is turned on; or off. */
bool sled_is_on(struct cursor idle, const uint8_t *head);
bool sled_is_off(struct cursor idle, const uint8_t *head);

/* The copy of the head of a sled that is off. It returns, or skips the near jump after it. */
void emit_idle_head(struct code *code, struct cursor idle);

/* A probe whose routine finds the event's arguments where a function finds its own. */
void emit_event_probe(struct code *code, const struct sled_event *event, bool is_narrow,
                      uint64_t routine, uint32_t site);
