/* Plays a faulty program against the real drain. A script of any bytes says what the program does:
 * it makes calls as the agent would, writes events of any kind, and writes over the shared memory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct scribbled {
    uint64_t calls_made; /* an upper bound: any bytes in a chunk may be a call */
    uint64_t calls_recorded;
    bool is_said_to_be_garbled;
};

/* An error if the trace is unsound, or holds more calls than were made. */
must_check struct error *scribble(const uint8_t *script, size_t size, struct scribbled *outcome);
