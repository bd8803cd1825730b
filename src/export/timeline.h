/* What the timeline formats share: a lane for each stack, times in nanoseconds by the clock as it
 * was, and the job's limits on depth and length.
 *
 * A writer gets the slices and markers of a lane balanced, and in the order of time. */
#pragma once

#include "export/export.h"
#include "export/sink.h"

struct slice {
    uint32_t function;
    bool has_argument;
    uint64_t argument;
    struct payload *values, *result; /* of --args, or NULL; known at its end */
    uint64_t start_ns;
    uint64_t number; /* from 1, once it has begun */
    bool is_call;
};

/* A thread's own stack, or a coroutine's. */
struct timeline_lane {
    uint32_t number; /* from 0, in order of appearance */
    const struct trace_thread *thread;
    bool is_coroutine;
    uint32_t stack;
    VECTOR(struct slice) open; /* the outermost first */

    /* The timeline's own. */
    size_t begun; /* how many of those the writer has been given */
    uint64_t last_ns;
};

struct slice_end {
    const struct slice *slice; /* no longer among the lane's open ones */
    const struct track *track;
    const struct frame *frame;
    uint64_t ns;
    struct off_cpu off_cpu_ns;
};

/* A thread's time on a processor, or off all. */
struct stretch {
    const struct trace_thread *thread;
    uint64_t start_ns, end_ns;
    uint32_t processor; /* if it was on one */
    uint32_t departure; /* PAYLOAD_BLOCKED or PAYLOAD_PREEMPTED; 0 where it ran to the end */
};

/* Meant as the first member of the writer's own state. Any of its functions may be NULL. */
struct timeline_writer {
    struct sink sink; /* the timeline drains it */
    void (*add_lane)(struct timeline_writer *self, const struct timeline_lane *lane);
    void (*begin)(struct timeline_writer *self, const struct timeline_lane *lane,
                  const struct slice *slice);
    void (*end)(struct timeline_writer *self, const struct timeline_lane *lane,
                const struct slice_end *end);
    void (*marker)(struct timeline_writer *self, const struct timeline_lane *lane, uint64_t ns,
                   const struct payload *payload);
    void (*loss)(struct timeline_writer *self, const struct timeline_lane *lane, uint64_t ns,
                 const char *what, uint64_t count);
    void (*off_cpu)(struct timeline_writer *self, const struct timeline_lane *lane,
                    const struct stretch *stretch);
    void (*on_cpu)(struct timeline_writer *self, const struct stretch *stretch);
    /* Of the program at work. `stretch` is the one so far, and ends at the sample. */
    void (*sample)(struct timeline_writer *self, const struct timeline_lane *lane,
                   const struct stretch *stretch, const struct sample *sample,
                   const struct sample_path *path);
    /* The writer shows time off the processor within the open slices, so they must have begun. */
    bool nests_off_cpu;
};

must_check struct error *timeline_write(struct export_job *job, struct timeline_writer *writer);

/* "event", "counter", "frame", "flow" or "argument". */
const char *marker_kind(const struct payload *payload);

/* The name of a marker's instant, which is short. The caller frees it. */
char *marker_title(const struct payload *payload);

/* The caller frees it. It is "" for a thread without a name. */
char *lane_name(const struct timeline_lane *lane);
