/* What a live process did in one interval. It is one piece of memory, so it goes as it is from the
 * monitor to the process that forked it. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Where a string is in its snapshot. 0 is "". */
typedef uint64_t snapshot_text;

struct snapshot_row {
    snapshot_text name, module;
    uint64_t calls, all_calls; /* in the interval, and since the start */
    uint64_t self_ns;          /* on the processor, as far as that is known */
    uint64_t off_cpu_ns;
    /* Of the calls that ended in the interval; of a muted function, the last that were seen. */
    uint64_t mean_ns, p99_ns, max_ns;
    bool has_durations, is_muted;
    bool has_run;      /* as events or counts say */
    bool is_counted;   /* some of those calls were not timed */
    bool is_uncounted; /* only samples see it */
};

struct snapshot {
    uint64_t size;       /* in bytes, with the rows and the text */
    uint64_t span_ns;    /* of the interval; 0 while there are no figures yet */
    uint64_t elapsed_ns; /* since the start */
    uint64_t lost_events;
    int pid;
    bool knows_switches; /* or has samples, which tell waiting from work too */
    snapshot_text command;
    snapshot_text task;   /* what the recorder is busy with */
    snapshot_text notes;  /* a line each */
    snapshot_text output; /* the end of what the program wrote to the terminal */
    bool output_is_cut;

    bool is_last; /* so these are filled in */
    int status;
    snapshot_text error, hint;
    uint64_t attach_pause_ns, detach_pause_ns;

    size_t row_count;
    struct snapshot_row rows[];
};

static inline const char *snapshot_string(const struct snapshot *snapshot, snapshot_text text)
{
    return text ? (const char *)(snapshot->rows + snapshot->row_count) + text - 1 : "";
}

/* A snapshot being put together. Starts zeroed. */
struct draft {
    VECTOR(struct snapshot_row) rows;
    buffer text;
};

snapshot_text draft_add_text(struct draft *draft, const char *text);

/* Appends the whole to `out`, and frees the draft. */
void draft_finish(struct draft *draft, struct snapshot *head, buffer *out);

/* Takes the first snapshot out of `received`, for the caller to free. NULL until it is whole. */
struct snapshot *snapshot_take(buffer *received);
