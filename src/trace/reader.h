/* Opens a trace: its descriptions and its index. Events are read through trace/event_cursor.h.
 *
 * Damage is no error. What is whole can be read, and the trace remembers what was not. */
#pragma once

#include "base/error.h"
#include "trace/descriptions.h"
#include "trace/index.h"

struct trace {
    char *path;
    struct trace_file file;
    uint32_t format_version;
    /* The last function and the last thread stand for any that cannot be known. */
    struct descriptions described;
    struct trace_index index;
    uint64_t calls, lost_events;     /* in the blocks of the index */
    uint64_t samples, counted_calls; /* in its other records */
    uint64_t ticks;                  /* the length of the recording */
    bool cut;                        /* the file ends early */
    bool damaged;                    /* as far as it has been read */
    VECTOR(const char *) names;      /* of the functions, as they are shown */
    /* NULL, unless the index starts in mid-trace: events that open the frames open there. */
    const struct event_block *lead_in;
    uint64_t followed; /* where trace_catch_up goes on */
};

/* `progress` may be NULL. */
must_check struct error *trace_open(const char *path, struct progress *progress,
                                    struct trace **out);

/* Opens the trace that is being written to `fd`, which stays the caller's, and need not be open for
 * reading or have a name. The trace is empty until trace_catch_up. */
must_check struct error *trace_open_growing(int fd, struct trace **out);

/* Takes in what has been written since. Ids stay, but for those of the two unknowns. */
void trace_catch_up(struct trace *trace);

/* Drops from the index of a growing trace what is before `offset`, so that its memory stays flat.
 */
void trace_forget_before(struct trace *trace, uint64_t offset);

/* Accepts NULL. */
void trace_close(struct trace *trace);

#define auto_trace cleanup_with(trace_close_indirect)

static inline void trace_close_indirect(struct trace **trace)
{
    trace_close(*trace);
}

/* Tests the checksum of every record without decoding it, and takes note of damage. */
void trace_check_records(struct trace *trace, struct progress *progress);

/* Whether the program was followed to its end, and all that has been read of the file is whole. */
bool trace_is_complete(const struct trace *trace);

double trace_tick_ns(const struct trace *trace);

static inline uint32_t trace_unknown_function(const struct trace *trace)
{
    return trace->described.functions.count - 1;
}

static inline uint32_t trace_unknown_thread(const struct trace *trace)
{
    return trace->described.threads.count - 1;
}

/* Never empty: a function without a name is MODULE+0xADDRESS. */
static inline const char *trace_function_name(const struct trace *trace, uint32_t function)
{
    return trace->names.items[function];
}

/* The path of a function's module and its base name, or "". */
const char *trace_module_path(const struct trace *trace, uint32_t function);
const char *trace_module_name(const struct trace *trace, uint32_t function);
