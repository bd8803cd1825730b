/* Turns the events of a trace into calls, and shows them to a visitor. Every view starts here.
 *
 * The visitor sees balanced frames whatever the file holds, and only the time that was selected. A
 * frame that is open when the selection begins is entered then, and counts as no call. Memory grows
 * with the frames that are open at once, not with their number. */
#pragma once

#include "analysis/off_cpu.h"
#include "analysis/sample_path.h"
#include "trace/counts.h"
#include "trace/payload.h"

#define SELECTION_NO_END UINT64_MAX

struct selection {
    uint64_t from_ns, to_ns; /* since the start of the recording; `to_ns` itself is left out */
    uint64_t tid;            /* 0 for all threads */
    bool raw;                /* leave in what the tracer added to the times */
};

#define SELECT_ALL ((struct selection){.to_ns = SELECTION_NO_END})

static inline bool selection_is_whole(const struct selection *selection)
{
    return !selection->from_ns && selection->to_ns == SELECTION_NO_END && !selection->tid;
}

/* The first tick that is not before `ns`. */
uint64_t trace_tick_at(const struct trace *trace, uint64_t ns);

static inline bool function_has_flag(const struct trace *trace, uint32_t function, uint32_t flags)
{
    return trace->described.functions.items[function].flags & flags;
}

/* A call that is timed reads the clock at both ends. */
#define READS_OF_TIMED 2

/* For each of its calls. */
static inline unsigned function_reads(const struct trace *trace, uint32_t function)
{
    return function_has_flag(trace, function, FUNCTION_SYSTEM_CALL) ? 0
           : function_has_flag(trace, function, FUNCTION_BRIEF)     ? 1
                                                                    : READS_OF_TIMED;
}

enum frame_end {
    END_RETURNED = EVENT_RETURN,
    END_UNWOUND = EVENT_UNWOUND,
    END_INFERRED = EVENT_INFERRED,
    END_CUT = EVENT_CUT,
    END_MISSING, /* its end is in a part of the file that is cut off or damaged */
    END_OUTSIDE, /* it goes on beyond the selection */
};

/* One word, such as "unwound". */
const char *frame_end_name(enum frame_end end);

/* `frame[-1]` is the caller; that of an outermost frame has the function NO_FUNCTION and mark 0. */
struct frame {
    uint32_t function;
    uint32_t mark; /* the visitor's to set on entering */
    bool is_call;  /* false if it was inherited, or entered before the selection */
    uint8_t reads; /* of the clock, by its probes: 0 if it is no call */
    /* The rest is known on leaving. Ticks do not count while the stack is suspended. */
    uint8_t end;
    uint64_t ticks, child_ticks;
    uint64_t children;     /* the calls with probes that it made */
    uint64_t reads_within; /* by all beneath it */
};

#define NO_FUNCTION UINT32_MAX

/* One stack, from when a thread first runs on it until it is empty and left. */
struct track {
    uint32_t number; /* from 0, in order of appearance; the same in each walk */
    uint32_t stack;  /* its number in the trace, which a later track may have again */
    uint32_t thread; /* the first to run on it */
    bool is_own;     /* the stack that its thread started on, not a coroutine's */
    uint64_t now;    /* the tick of the event at hand, by the clock as it was */
    uint32_t runner; /* the thread that is on it, or was last */
    /* On leaving a frame: its ticks off the processor, with those of all beneath it. A sprint never
     * leaves a frame that has any. */
    struct off_cpu off_cpu;
    double excess_ns; /* the same: what samples say its probes took beyond their calibrated cost */
};

/* The number of the track that comes with a sample of a thread that has no stack. */
#define TRACK_OF_NO_STACK (UINT32_MAX - 1)

/* One stretch that a thread spent off the processor, as far as it is selected. */
struct absence {
    uint64_t start;       /* by the clock as it was; it ends at the track's `now` */
    struct off_cpu ticks; /* one of the two is 0 */
};

struct sprint;

/* Meant as the first member of the visitor's own state. */
struct visitor {
    void (*enter)(struct visitor *self, const struct track *track, struct frame *frame);
    void (*leave)(struct visitor *self, const struct track *track, const struct frame *frame);
    /* The rest may be NULL. `sprint` is for speed: it calls sprint_with and the two above. */
    void (*sprint)(struct visitor *self, struct track *track, struct sprint *sprint);
    void (*lose_events)(struct visitor *self, const struct track *track, uint64_t count);
    /* `frame` is the innermost open one, or that with the function NO_FUNCTION. */
    void (*payload)(struct visitor *self, const struct track *track, struct frame *frame,
                    const struct payload *payload);
    void (*finish_track)(struct visitor *self, const struct track *track);
    /* Told at its end, with the innermost open frame. */
    void (*absence)(struct visitor *self, const struct track *track, const struct frame *frame,
                    const struct absence *absence);
    /* The thread has waited for the tracer, from `start` up to the track's `now`. */
    void (*pause)(struct visitor *self, const struct track *track, uint64_t start);
    /* `frame` is the innermost open one, at `depth`. The track's `now` has not reached the sample.
     */
    void (*sample)(struct visitor *self, const struct track *track, const struct frame *frame,
                   size_t depth, const struct sample *sample);
    /* Of one that reaches beyond the selection, the visitor gets a share by time. One that threads
     * share is left out if a thread is selected. */
    void (*count)(struct visitor *self, const struct count *count);
    /* For a trace that grows, once it is walked up to `offset`. Takes in what has been written
     * since, and returns whether still more may come. */
    bool (*await_more)(struct visitor *self, uint64_t offset);
    bool stop; /* set it to end the walk soon, with frames left open */
};

/* For a visitor that has nothing to do there. */
static inline void ignore_leaving(struct visitor *visitor, const struct track *track,
                                  const struct frame *frame)
{
    (void)visitor, (void)track, (void)frame;
}

/* Damage is no error: it is noted in the trace. `progress` may be NULL. */
must_check struct error *walk_trace(struct trace *trace, const struct selection *selection,
                                    struct visitor *visitor, struct progress *progress);

/* Far quicker: reads only the records of samples, each of which then comes with no frame. */
must_check struct error *walk_samples(struct trace *trace, const struct selection *selection,
                                      struct visitor *visitor);
