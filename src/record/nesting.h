/* Turns a thread's raw events into balanced ones: finds by the stack pointer which frame each exit
 * ends, which frames were skipped, and which stack the thread is on. Readers then need no stack
 * pointer. */
#pragma once

#include "agent/protocol.h"
#include "record/calibration.h"
#include "record/stacks.h"
#include "record/timebase.h"
#include "trace/encoder.h"

struct nesting {
    struct encoder encoder;
    struct timebase timebase;
    struct calibration calibration;
    struct stack_ids stack_ids;
    /* By site: its symbol plus one, or 0 if it is new or needs care. */
    VECTOR(uint16_t) symbols;
    struct map functions; /* number in events -> number in the trace */
    /* Describes a function at its first call, as number `id` of the trace. False if there is none
     * such. */
    bool (*introduce)(void *context, uint32_t number, uint32_t id);
    void *context;
    uint64_t inferred_ends;
};

/* The stacks of a process that no thread is on. */
struct idle_stacks {
    suspended_stacks suspended;
    /* Frames that a longjmp skipped. They come back if the program has kept a copy, and jumps down
     * into it. */
    suspended_stacks ghosts;
};

/* A thread, as far as nesting goes. */
struct strand {
    uint32_t thread;
    struct stack *stack;
    struct idle_stacks *idle;
    struct likeness seen; /* for the mark that comes next */
    uint64_t now;
    uint64_t calls, paused_steps;
};

void nesting_free(struct nesting *nesting);

/* Takes events until one that switches stacks, makes a task or ends one.
 * Returns how many it took. */
size_t nesting_take(struct nesting *nesting, struct strand *strand, const struct raw_event *events,
                    size_t count);

/* Takes an event that switches stacks. The thread that left the new stack must have been read that
 * far. */
void nesting_switch(struct nesting *nesting, struct strand *strand, const struct raw_event *event);

/* The time of an event, which is never before that of the one before it. */
uint64_t nesting_step_of(const struct nesting *nesting, const struct strand *strand,
                         const struct raw_event *event);

/* Starts a strand at `step`. With a parent, it inherits that one's open frames. */
void nesting_begin(struct nesting *nesting, struct strand *strand, const struct strand *parent,
                   uint64_t step);

/* Ends every open frame with `symbol`, and frees the strand's stack. */
void nesting_end(struct nesting *nesting, struct strand *strand, enum event_symbol symbol,
                 bool with_suspended, uint64_t step);

void nesting_note_lost(struct nesting *nesting, struct strand *strand, uint64_t events);

static inline bool event_is_mark(const struct raw_event *event, enum mark mark)
{
    return event->site == SITE(SITE_MARK, mark);
}
