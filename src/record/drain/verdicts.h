/* Whether each adaptive function is timed or counted; see agent/counters.h. Threads make a function
 * counted by themselves, when it goes on calling while they have no credit. This spares those whose
 * calls are long, and tells the trace of each change. */
#pragma once

#include "source/modules/modules.h"
#include "trace/writer.h"

enum standing {
    STANDING_UNKNOWN,
    STANDING_FIXED, /* it is not adaptive */
    STANDING_OPEN,
    STANDING_LONG,
    STANDING_COUNTED,
    STANDING_OFF, /* or about to be */
};

struct function_pace {
    uint64_t last_tick; /* of its latest entry or return */
    uint32_t mean_ticks;
    uint32_t number;
    uint8_t standing;
    uint8_t times_chosen;  /* to be turned off */
    uint64_t recent_calls; /* that were counted, for the budget to take */
};

struct verdicts {
    struct shared *shared; /* NULL if every function is timed */
    struct modules *modules;
    struct trace_writer *writer;
    VECTOR(struct function_pace) by_id;
    uint32_t long_ticks;
    uint64_t now; /* the tick of this round */
};

/* For a function's first call. Whether its calls must pass the functions below. */
bool verdicts_introduce(struct verdicts *verdicts, uint32_t number, uint32_t id);

/* NULL for a function that is not adaptive. */
static inline struct function_pace *verdicts_pace_of(const struct verdicts *verdicts, uint32_t id)
{
    return id < verdicts->by_id.count && verdicts->by_id.items[id].standing > STANDING_FIXED
               ? &verdicts->by_id.items[id]
               : NULL;
}

void verdicts_take_return(struct verdicts *verdicts, struct function_pace *pace, uint64_t tick);
/* A thread has counted a call. False if it should go back to timing them. */
bool verdicts_take_count(struct verdicts *verdicts, uint32_t id, uint64_t tick);

/* No call of it is timed from now on, so that none is open when its probes go. */
void verdicts_stop_timing(struct verdicts *verdicts, uint32_t id);
void verdicts_tell(struct verdicts *verdicts, uint32_t id, enum trace_probe_kind kind,
                   uint64_t tick);
