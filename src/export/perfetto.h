/* What the two halves of the Perfetto export share. Numbers are from Perfetto's
 * protos/perfetto/trace. */
#pragma once

#include "base/map.h"
#include "export/protobuf.h"
#include "export/timeline.h"

enum {
    TRACE_PACKET = 1,

    PACKET_FTRACE = 1,
    PACKET_CLOCKS = 6,
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK = 60,
    PACKET_SAMPLE = 66,

    FLAG_STATE_CLEARED = 1,

    /* In every interned entry. */
    ENTRY_ID = 1,
    ENTRY_TEXT = 2,

    /* Sequence 1 is reserved. Each lane has its own, from the last on. */
    SAMPLE_SEQUENCE = 2,
    FIRST_LANE_SEQUENCE = 3,
};

struct perfetto {
    struct timeline_writer writer;
    const struct trace *trace;
    VECTOR(uint64_t) clocks; /* by lane: the time of its latest packet */
    struct map interned;     /* has a key for each lane and function that has its name there */
    uint32_t *latest_lanes;  /* by function: 1 + the last lane in which it was found to be so */
    struct map tracks;       /* has the uuids that are described */
    struct map last_threads; /* from a thread's uuid to the last id that had it */

    uint64_t samples;
    struct map sample_entries; /* the frames and mappings that are interned */
    struct map sampled_ns;     /* by processor */
};

/* An interned entry that is only an id and a text. */
void perfetto_intern_text(buffer *out, unsigned table, uint64_t id, const char *text);

void perfetto_write_running(struct timeline_writer *writer, const struct stretch *stretch);
void perfetto_write_sample(struct timeline_writer *writer, const struct timeline_lane *lane,
                           const struct stretch *stretch, const struct sample *sample,
                           const struct sample_path *path);
