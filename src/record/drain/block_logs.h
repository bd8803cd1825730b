/* Turns the block logs that probes of blocks send into payloads. See agent/blocks.h. */
#pragma once

#include "agent/protocol.h"
#include "base/buffer.h"

struct modules;
struct nesting;
struct nested_thread;

/* What the drain knows of a block. The first three are numbers in events. */
struct known_block {
    uint32_t first; /* of its function; 0 until that has run */
    uint32_t successors[2];
    uint32_t function;  /* in the trace */
    uint8_t index_bits; /* of the outcome of its indirect jump, or 0 */
};

struct block_logs {
    struct modules *modules;
    VECTOR(struct known_block) blocks; /* by number */
    buffer bytes;                      /* of the payload that is being gathered */
};

void block_logs_free(struct block_logs *block_logs);

/* Takes block logs for as long as they come. Returns how many. */
size_t block_logs_take(struct nesting *nesting, struct nested_thread *thread,
                       const struct raw_event *events, size_t count);

/* Takes the block log that a thread had not sent when it ended, or was let go. All its events have
 * been read, up to `size` bytes of `chunk`. */
void block_logs_take_unsent(struct nesting *nesting, struct nested_thread *thread,
                            const struct shared *shared, uint32_t channel_number, uint32_t chunk,
                            uint32_t size);

static inline bool event_is_block_log(const struct raw_event *event)
{
    return event->site % (1 << SITE_KIND_BITS) == SITE_BLOCK_LOG;
}
