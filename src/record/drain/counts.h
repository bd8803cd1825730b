/* Reads the counts of calls and blocks that were not timed; see agent/counters.h. */
#pragma once

#include "agent/counters.h"
#include "base/map.h"
#include "base/vector.h"

struct nested_thread;
struct nesting;

struct used_counter {
    _Atomic uint64_t *word; /* NULL if the thread has none for it */
    uint32_t counter, id;   /* the latter is a function's, in the trace */
    uint64_t read;          /* its value, when it was last written out */
    uint64_t told;          /* by events, since then */
};

/* Zeroed but for `channel`, which is NULL unless it is roomy. */
struct thread_counts {
    struct channel *channel;
    VECTOR(struct used_counter) used;
    struct map places; /* counter -> its index in those */
    uint64_t since_tick, written;
};

/* Takes a run of MARK_COUNT. Returns how many that was. */
size_t counts_take(struct nesting *nesting, struct nested_thread *thread,
                   const struct raw_event *events, size_t count);

/* Writes what is new. Returns the calls. */
uint64_t counts_write(struct nesting *nesting, struct nested_thread *thread, uint64_t tick);

/* Has the thread time its next calls, whatever their verdict. */
void counts_start_burst(struct thread_counts *counts, struct channel *channel, uint32_t calls);

/* After the last counts_write. With `is_reused`, it leaves the counters as a new thread needs them.
 */
void counts_free(struct thread_counts *counts, bool is_reused);
