/* Runs one thread an instruction, or a branch, at a time, without its being able to tell: system
 * calls, signals, the signal mask and the flags are as they would be. Like tracees, all steppers
 * belong to one thread.
 *
 * A port whose stepper_open fails has all but --step and fluoro_step_begin. */
#pragma once

#include "base/error.h"
#include "isa/stepping.h"

/* What this machine does, rather than what it accepts. Virtual machines ignore requests silently.
 */
struct step_abilities {
    bool branch_steps, breakpoints;
};

struct step_abilities step_abilities_probe(void);

enum step_event {
    STEP_NOTHING,
    STEP_MOVED,
    STEP_HANDLER,       /* it moved to a signal handler */
    STEP_SIGNAL_RETURN, /* it moved back from one */
};

struct step_report {
    enum step_event event;
    /* The instructions that it has come to since the last report. The last one has yet to run. */
    const struct step_place *places;
    size_t count;
    uint64_t stack_pointer;
    uint64_t signal_frame;                    /* the same for a handler and its return */
    uint64_t signal_stack, signal_stack_size; /* the handler's alternate stack */
    bool is_fault;                            /* the handler is for the last instruction */
    bool has_called;                          /* a system call has returned */
    bool has_remapped;                        /* its code may have moved */
    bool must_end;                            /* release it now */
    const char *obstacle;                     /* why, unless it is about to exit or exec */
};

enum step_length {
    STEP_ONE,
    STEP_RUN,  /* as far as the next taken branch, if the machine can */
    STEP_OVER, /* a call, until it returns, if the machine can */
    STEP_PAST, /* leave the instruction out */
};

struct stepper;

/* Takes a thread that waits in the agent with its signals blocked. It is first reported when it has
 * restored them. Restartable sequences from `agent` to `agent_end` are taken to guard against
 * signals alone. */
must_check struct error *stepper_open(int tid, struct step_abilities abilities, uint64_t agent,
                                      uint64_t agent_end, struct stepper **stepper);

/* Takes a stop of its thread, which then stands until it is resumed or closed. */
struct step_report stepper_take(struct stepper *stepper, int status);
void stepper_resume(struct stepper *stepper, enum step_length length);

/* Whether its next stop is a matter of microseconds. */
bool stepper_is_prompt(const struct stepper *stepper);

/* Stops the thread where it can be let go. False if it has ended. */
bool stepper_halt(struct stepper *stepper);
/* Lets it go, wherever it is. Accepts NULL. */
void stepper_close(struct stepper *stepper);
/* The same for one that has ended, or that an exec has replaced. */
void stepper_forget(struct stepper *stepper);

/* Between these two, stops raise no signal, and stepper_wait is the way to learn of them. */
void stepper_hush(bool is_hushed);
/* Waits for news of any child or tracee. Gives the thread if that is a stop for a trap, a signal or
 * a call. For the rest, such as job control, it gives 0. */
int stepper_wait(void);
/* Takes the status of that stop. False if the thread has been killed since. */
bool stepper_collect(int tid, int *status);
/* Whether the thread has ended, or is no longer ours. Collects it if so. */
bool stepper_reap(int tid);
