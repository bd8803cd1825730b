/* Turns a thread's raw events into balanced ones: finds by the stack pointer which frame each exit
 * ends, which frames were skipped, and which stack the thread is on. Readers then need no stack
 * pointer. */
#pragma once

#include "agent/protocol.h"
#include "record/drain/blob.h"
#include "record/drain/block_logs.h"
#include "record/drain/calibration.h"
#include "record/drain/counts.h"
#include "record/drain/plain_run.h"
#include "record/drain/stacks.h"
#include "record/drain/triggers.h"
#include "record/drain/verdicts.h"
#include "source/modules/naming.h"
#include "source/source.h"
#include "source/timebase.h"
#include "trace/encoder.h"

#define WIDEST_SYMBOL (UINT16_MAX - 1)

struct zone_names {
    VECTOR(uint32_t) symbols; /* by the number in marks; 0 until its name is read */
    struct map by_hash;       /* of a name and its place -> its symbol */
    void (*introduce)(void *context, const struct zone_name *name, uint32_t id);
    /* As modules_find_probed. */
    bool (*find_probed)(void *context, const struct zone_name *name, uint32_t *number);
};

/* One that a plain run reads. It grows by nesting_grow_table. */
typedef VECTOR(uint16_t) plain_table;

struct nesting {
    /* While a pool drains, its threads take turns with all that the drain has, and `encoder` is
     * that of the one whose turn it is. Else NULL. */
    pthread_mutex_t *turn;
    struct encoder encoder;
    struct timebase timebase;
    struct calibration calibration;
    struct stack_ids stack_ids;
    /* By site: its symbol plus one, or 0 if it is new or needs care. */
    plain_table symbols;
    VECTOR(uint16_t *) old_tables; /* which a thread may still read out of turn */
    struct map functions;          /* number in events -> number in the trace */
    /* Describes a function at its first call, as number `id` of the trace. False if there is none
     * such. */
    bool (*introduce)(void *context, uint32_t number, uint32_t id);
    /* Gives a function's address in its file. False if there is none such. */
    bool (*find_entry)(void *context, uint32_t number, uint64_t *address);
    plain_table entries; /* by number: one more than the low bits of that, or 0 */
    void *context;
    struct zone_names zones;
    struct map *stepped_ids; /* see struct modules */
    struct block_logs block_logs;
    struct verdicts verdicts;
    struct map block_counts; /* by counter */
    uint64_t counted_calls;
    struct triggers *triggers; /* or NULL */
    bool wants_snapshot;       /* the program does */
    bool has_libcalls, has_brief_calls;
    VECTOR(uint8_t) libcalls;   /* by number in events: an enum libcall */
    struct map libcall_symbols; /* a set */
    uint64_t inferred_ends;
    uint64_t latest_tick;  /* that an event can have; 0 for any */
    uint64_t clock_faults; /* events that are before the one before them, or after the latest */
    bool is_garbled;       /* the program has written over the shared memory, so no more is read */
};

/* The stacks of a process that no thread is on. */
struct idle_stacks {
    suspended_stacks suspended;
    /* Frames that a longjmp skipped. They come back if the program has kept a copy, and jumps down
     * into it. */
    suspended_stacks ghosts;
};

/* A thread, as far as nesting goes. */
struct nested_thread {
    uint32_t number;
    struct stack *stack;
    struct idle_stacks *idle;
    struct likeness seen; /* for the mark that comes next */
    uint64_t now;
    uint64_t calls, paused_ticks;
    struct thread_counts counts;
    /* For the policy to take: the events that use up credit, and the calls that bursts have timed.
     */
    uint64_t paced_events, burst_calls;
    bool is_called_by_traced_code; /* says a MARK_CALLER, of the entry that comes next */
    struct pending_blobs blobs;
    char *given_name; /* by the program, or NULL */
    bool is_renamed;
    bool runs_plain; /* of late, for long stretches */
};

/* For work that touches only the thread's own thread and encoder, which this gives it to keep. */
static inline struct encoder nesting_pass_turn(const struct nesting *nesting)
{
    struct encoder own = nesting->encoder;
    if (nesting->turn)
        pthread_mutex_unlock(nesting->turn);
    return own;
}

static inline void nesting_await_turn(struct nesting *nesting, const struct encoder *own)
{
    if (nesting->turn)
        pthread_mutex_lock(nesting->turn);
    nesting->encoder = *own;
}

static inline struct sink nesting_sink(struct nesting *nesting)
{
    return (struct sink){nesting->encoder.writer, &nesting->functions, &nesting->encoder};
}

void nesting_free(struct nesting *nesting);

/* Takes events until one that changes stacks, makes a task or ends one, or is of a zone whose name
 * is yet to be read. Returns how many it took. */
size_t nesting_take(struct nesting *nesting, struct nested_thread *thread,
                    const struct raw_event *events, size_t count);

/* Takes an event that changes stacks. The thread that left the new stack must have been read that
 * far. */
void nesting_change_stack(struct nesting *nesting, struct nested_thread *thread,
                          const struct raw_event *event);

/* The symbol for a call of function `number`, or 0. */
uint32_t nesting_symbol_of(struct nesting *nesting, uint32_t number);

/* The time of an event, which is never before that of the one before it. */
uint64_t nesting_tick_of(const struct nesting *nesting, const struct nested_thread *thread,
                         const struct raw_event *event);

/* Starts a thread at `tick`. With a parent, it inherits that one's open frames. */
void nesting_begin(struct nesting *nesting, struct nested_thread *thread,
                   const struct nested_thread *parent, uint64_t tick);

/* Opens the frame of a call that began before the recording. */
void nesting_inherit(struct nesting *nesting, struct nested_thread *thread, uint32_t number,
                     uint64_t stack_pointer);

/* Ends the frames that have one of these symbols, as inferred. Those inside them go on. */
void nesting_end_calls(struct nesting *nesting, struct nested_thread *thread,
                       const struct map *symbols, uint64_t tick);

/* Ends every open frame with `symbol`, and frees the thread's stack. */
void nesting_end(struct nesting *nesting, struct nested_thread *thread, enum event_symbol symbol,
                 bool with_suspended, uint64_t tick);

void nesting_note_lost(struct nesting *nesting, struct nested_thread *thread, uint64_t events);

void nesting_grow_table(struct nesting *nesting, plain_table *table, size_t least);

static inline bool event_is_mark(const struct raw_event *event, enum mark mark)
{
    return event->site % (1 << MARK_DETAIL_SHIFT) == SITE(SITE_MARK, mark);
}

/* The kernel's records are put among the events by their times. */
static inline bool event_is_timed(const struct raw_event *event)
{
    return (event->clock_low || event->clock_high) && !event_is_mark(event, MARK_BLOB_DATA) &&
           !event_is_block_log(event);
}

static inline uint32_t event_detail(const struct raw_event *event)
{
    return event->site >> MARK_DETAIL_SHIFT;
}

/* With other bits above EVENT_CLOCK_BITS. */
static inline uint64_t event_clock(const struct raw_event *event)
{
    uint64_t word;
    memcpy(&word, (const char *)event + 6, sizeof word);
    return word;
}
