/* Reads a trace from its start for one viewer, a little at a time, and sends what it finds.
 *
 * It is no visitor of analysis/walk.h, because it must stop in mid-block whenever its viewer is
 * behind, and go on into blocks, threads and functions that did not exist when it began. */
#pragma once

#include "trace/event_cursor.h"
#include "tracy/markers.h"
#include "tracy/samples.h"
#include "tracy/switches.h"

struct fed_thread {
    bool has_run, is_selected;
    uint32_t own_stack;
    uint64_t first_ns;
    struct tracy_stack *stack; /* of its latest run */
    struct tracy_lane *lane;   /* once the kernel has said something of it */
};

struct tracy_feed {
    struct tracy_source *source;
    struct tracy_wire wire;
    struct tracy_lanes lanes;
    struct tracy_locations locations;
    struct tracy_zones zones;
    struct tracy_markers markers;
    struct tracy_switches switches;
    struct tracy_samples samples;
    struct tracy_left_out left_out;
    bool has_warned, has_ended;

    double tick_ns;
    uint64_t reached_ns;
    size_t notes_sent;
    VECTOR(struct fed_thread) threads;

    struct event_cursor cursor;
    uint32_t thread;           /* of the run at hand */
    struct tracy_stack *stack; /* the same */
};

/* Writes the welcome. `feed` is zeroed, and must not move from here on. */
void tracy_feed_start(struct tracy_feed *feed, struct tracy_source *source,
                      const struct tracy_protocol *protocol);
/* Accepts one that never started. */
void tracy_feed_free(struct tracy_feed *feed);

/* Sends about a frame's worth, or reads a block. False once there is no more, for now or for good.
 */
bool tracy_feed_more(struct tracy_feed *feed);
