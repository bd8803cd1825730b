/* Turns the places where a stepped thread stops into the instructions that the program would have
 * run untraced, and knows when the call that is stepped is over. */
#pragma once

#include "source/step/feed.h"
#include "source/step/space.h"
#include "target/stepper.h"

/* The program's instruction that the thread is at, or is in the stubs for. */
struct step_position {
    struct step_function *function; /* NULL if there is none */
    uint64_t address, in_file;
    uint8_t length, kind;
    bool is_fed;
    uint64_t seen_at;    /* where the thread last stood for it */
    uint64_t stop;       /* and where it last stood at all */
    bool is_at_doorstep; /* that was a short jump of ours, which leads to an island */
};

struct step_interruption {
    uint64_t frame;
    struct step_position position;
};

struct follower {
    struct step_space space;
    struct step_feed feed;
    struct step_position position;
    VECTOR(struct step_interruption) interruptions;
    uint64_t instructions;
    /* The call is over when the stack is above the first; and the thread stops by itself when it
     * comes to the second. One of them is 0. */
    uint64_t root_stack, last_address;
    uint64_t lowest_stack;
    struct range signal_stack;
    bool is_switching, is_away; /* to another coroutine's stack, and on it */
    bool is_in_agent;           /* where it may be amid an event of its own */
    bool is_over;
};

/* Gives how the thread is to go on, unless `is_over` is then set. */
enum step_length follower_take(struct follower *follower, const struct step_report *report);

/* Feeds what has run. The thread must be stopped, or gone. */
void follower_finish(struct follower *follower);
