/* The scheduler's switches and the marks of frames, which a viewer needs in one order of time over
 * all threads. A trace orders them only within each thread, so they wait here to be sorted. One
 * that comes later still is moved to the earliest time that the viewer accepts. */
#pragma once

#include "tracy/lanes.h"

enum {
    TRACY_MOST_CPUS = 256
};

struct tracy_moment {
    uint64_t ns;
    uint8_t type, cpu;
    struct tracy_lane *lane;
};

struct tracy_waiting {
    VECTOR(struct tracy_moment) moments;
    uint64_t earliest_ns;
};

/* Start with the first member, and the rest zeroed. */
struct tracy_switches {
    struct tracy_wire *wire;
    struct tracy_waiting switches, frames;
    uint64_t frame_ns;
    struct tracy_cpu {
        struct tracy_lane *lane; /* on it, or NULL */
        uint64_t ns;             /* of its last switch */
    } cpus[TRACY_MOST_CPUS];
};

void tracy_switches_free(struct tracy_switches *switches);

/* For PAYLOAD_BLOCKED, PAYLOAD_PREEMPTED and PAYLOAD_SCHEDULED. */
void tracy_take_switch(struct tracy_switches *switches, struct tracy_lane *lane, uint64_t ns,
                       const struct payload *payload);
void tracy_take_frame(struct tracy_switches *switches, uint64_t ns);

/* Sends what need wait no longer, now that the trace has been read up to about `ns`.
 * `is_caught_up` says that it has no more for now. */
void tracy_switches_release(struct tracy_switches *switches, uint64_t ns, bool is_caught_up);

/* Sends all, and takes each thread off its processor. */
void tracy_switches_finish(struct tracy_switches *switches);
