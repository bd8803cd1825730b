/* `--last`: keeps the recent past in memory, and writes it only when there is a reason. For the
 * drain.
 *
 * The past is a queue of segments. Each has the blocks of its events, and two more kinds, which are
 * written only beside a gap: those that open the frames that were open at its start, and those that
 * cut the frames that were open at its end. */
#pragma once

#include "record/drain/drain.h"
#include "record/drain/tasks.h"

/* Triggers that fire after so many saves are only counted. */
#define FLIGHT_MOST_TRIGGERED 32

struct flight;

/* From now on the encoder's blocks go here. */
struct flight *flight_open(struct flight_limits limits, struct tasks *tasks,
                           struct modules *modules);

/* After each round. `reason` asks for a save, unless it is NULL. Returns whether it saved. */
bool flight_advance(struct flight *flight, const char *reason);

/* Saves what is left. No frame may be open any more. */
void flight_close(struct flight *flight);

/* For a file with a limit, after each chunk: a save can be cut only between segments. */
void flight_keep_segment_short(struct flight *flight);
