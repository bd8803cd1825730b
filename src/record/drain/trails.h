/* Turns the trails that probes of blocks send into payloads. See agent/blocks.h. */
#pragma once

#include "agent/protocol.h"
#include "base/buffer.h"

struct modules;
struct nesting;
struct strand;

/* What the drain knows of a block. The first three are numbers in events. */
struct known_block {
    uint32_t first; /* of its function; 0 until that has run */
    uint32_t successors[2];
    uint32_t function;  /* in the trace */
    uint8_t index_bits; /* of the outcome of its indirect jump, or 0 */
};

struct trails {
    struct modules *modules;
    VECTOR(struct known_block) blocks; /* by number */
    buffer bytes;                      /* of the payload that is being gathered */
};

void trails_free(struct trails *trails);

/* Takes trails for as long as they come. Returns how many. */
size_t trails_take(struct nesting *nesting, struct strand *strand, const struct raw_event *events,
                   size_t count);

/* Takes the trail that a thread had not sent when it ended, or was let go. All its events have been
 * read, up to `size` bytes of `chunk`. */
void trails_take_unsent(struct nesting *nesting, struct strand *strand, const struct shared *shared,
                        uint32_t slot_number, uint32_t chunk, uint32_t size);

static inline bool event_is_trail(const struct raw_event *event)
{
    return event->site % (1 << SITE_KIND_BITS) == SITE_TRAIL;
}
