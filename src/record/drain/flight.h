/* `--last`: keeps the recent past in memory, and writes it only when there is a reason.
 *
 * The past is a queue of segments. Each has the blocks of its events, and two more kinds, which are
 * written only beside a gap: those that open the frames that were open at its start, and those that
 * cut the frames that were open at its end. */
#pragma once

#include "record/drain/drain.h"
#include "record/drain/triggers.h"
#include "trace/encoder.h"

/* Triggers that fire after so many saves are only counted. */
#define FLIGHT_MOST_TRIGGERED 32

struct flight;

/* Whose past it is: the drain's threads, or a WebAssembly guest. */
struct flight_subject {
    struct encoder *encoder;
    struct notes *notes;
    struct triggers *triggers; /* the flight recorder frees what they hold */
    bool has_triggers;
    void *context;
    void (*each_stack)(void *context, stack_visitor *visit, void *argument);
    /* At each end of a segment: gives the encoder what has no events, and the triggers their tick.
     * Returns the time that the segment has reached, in ns. */
    uint64_t (*settle)(void *context);
};

/* From now on the encoder's blocks go here. */
struct flight *flight_open(struct flight_limits limits, struct flight_subject subject);

/* Between events. `reason` asks for a save, unless it is NULL. Returns whether it saved. */
bool flight_advance(struct flight *flight, uint64_t now_ns, const char *reason, bool is_end);

/* Saves what is left. No frame may be open any more. */
void flight_close(struct flight *flight);

/* For a file with a limit, after each chunk: a save can be cut only between segments. */
void flight_keep_segment_short(struct flight *flight);
