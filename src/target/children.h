/* Starts the program, and learns what becomes of it and of the threads that we watch.
 *
 * The program gets the descriptors, environment, limits and signal state that we were started with.
 *
 * A port must hold the program before its first instruction, and report each end once. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/progress.h"

/* The statuses of a shell. */
enum {
    STATUS_OWN_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALLED = 128, /* plus the signal */
};

struct children;

/* Call it before any thread is started. From now on signals to us are taken by a thread of its own,
 * which passes on those that are meant to end the program, and rings `doorbell` for anything that
 * children_next would report. */
struct children *children_open(_Atomic uint32_t *doorbell);
/* The signals stay blocked. Returns whether we got SIGTERM or SIGHUP. */
bool children_close(struct children *children);

/* Starts the program, and returns with it held just after its exec (see tracee_after_exec). If the
 * exec failed, the error's number says why and `*failure_status` is what a shell would give. */
must_check struct error *children_launch(struct children *children, const char *path,
                                         char *const *arguments, int *pid, int *failure_status);

/* From now on, a SIGUSR1 that is sent to us alone is reported, and not passed on. */
void children_keep_user_signal(struct children *children);

/* From now on, a signal that is meant to end the program also cancels this work. */
void children_cancel_with_them(struct children *children, struct progress *progress);

/* In place of a launch, where the program is none of ours. */
must_check struct error *children_listen(struct children *children);

enum child_event_kind {
    CHILD_NOTHING, /* for now */
    CHILD_NONE_LEFT,
    CHILD_ENDED,       /* `status` is as a shell gives it; `signal` killed it, or is 0 */
    CHILD_EXECED,      /* a watched thread, which is now held */
    CHILD_TRAPPED,     /* a watched thread has stopped for something else, with `status` */
    CHILD_USER_SIGNAL, /* SIGUSR1 came for us */
    CHILD_INTERRUPTED, /* the program is over, and the user wants us to stop waiting */
};

struct child_event {
    enum child_event_kind kind;
    int pid, status, signal;
};

/* Never waits. */
struct child_event children_next(struct children *children);

/* Lets a thread go on from a CHILD_TRAPPED that is of no interest. */
void children_pass_on(struct child_event event);
/* The same, and detaches: for one that has stopped only after the end of its hold. */
void children_let_go(struct child_event event);

/* Ends us as that signal ended the program, but with no core. */
_Noreturn void die_of_signal(int number);

/* Ends the program before it has done anything. */
void children_abort(struct children *children);
