/* Adds up events by function, an interval at a time. A walk tells of a frame when it ends; here
 * time is charged as it passes, so a loop that never returns shows in every interval.
 *
 * Memory grows with the functions and the open frames, not with time, calls or threads. */
#pragma once

#include "analysis/cost.h"
#include "analysis/estimate.h"
#include "analysis/histogram.h"
#include "base/keyed.h"
#include "top/snapshot.h"
#include "trace/event_cursor.h"

struct function_tally {
    /* Signed: what was charged to a silent thread is taken back if its events were only late. */
    int64_t self_ticks, blocked_ticks, preempted_ticks;
    uint64_t calls, untimed_calls, children, ended;
    unsigned reads; /* of the clock, by each call */
    double ended_ns;
    struct histogram durations;
    struct snapshot_row row; /* of the interval before */
};

/* Starts zeroed. */
struct tally {
    VECTOR(struct function_tally) functions; /* by id */
    KEYED(struct live_stack *) stacks;       /* by number */
    struct map occupied;      /* a thread -> the number of its stack, while that has frames */
    struct live_stack *stack; /* of the run at hand */
    uint64_t lost_events;
    struct estimator estimator; /* of this interval */
    bool knows_switches, has_sampler;
};

/* Takes all that the cursor has. Events of functions that its trace has not described are charged
 * to nothing. */
void tally_events(struct tally *tally, struct event_cursor *cursor, const struct cost *cost);

/* Ends the interval at tick `now`, and sets the figures in each function's `row`. Events from after
 * `settled` may be yet to come. */
void tally_close_interval(struct tally *tally, uint64_t now, uint64_t settled,
                          const struct cost *cost, const struct descriptions *described);

void tally_free(struct tally *tally);
