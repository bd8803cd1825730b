/* Steps the threads that ask for it. For the thread that serves requests. */
#pragma once

#include "source/kernel/kernel.h"
#include "source/step/follower.h"

struct stepped_thread {
    int tid, pid;
    struct stepper *stepper; /* NULL while it is let go for a request */
    struct follower follower;
};

struct step_totals {
    uint64_t instructions, ns;
    enum block_method method;
};

struct stepping {
    struct source source;
    struct shared *shared;
    struct kernel_feed *kernel; /* or NULL */
    struct step_code code;
    bool is_probed;
    struct step_abilities abilities;
    VECTOR(struct stepped_thread *) threads;
    struct map finished; /* threads that have come to their last address, and not said so yet */
    struct step_totals *totals;
    uint64_t busy_since_ns;
};

/* Adds it to `sources`, after that of the probes: it writes through their channels, and describes
 * functions after them. */
void stepping_open(struct stepping *stepping, struct shared *shared, struct modules *modules,
                   struct kernel_feed *kernel, struct step_totals *totals, source_list *sources);

/* For a thread that has entered a function, and waits for our answer. `stack` is where its return
 * address lies. */
void stepping_begin_call(struct stepping *stepping, int tid, uint64_t agent, uint64_t stack);

/* For the library: steps from where the thread goes on, up to `last_address`. Within a call that is
 * stepped anyway, both only succeed. */
must_check struct error *stepping_begin_range(struct stepping *stepping, int tid, uint64_t agent,
                                              uint64_t last_address);
must_check struct error *stepping_end_range(struct stepping *stepping, int tid);

/* Takes a thread's stop, and goes on stepping for a moment. False if it is none of ours. */
bool stepping_take_stop(struct stepping *stepping, int tid, int status);
/* The same for a caller that has no children to wait for. False if no thread is stepped. */
bool stepping_poll(struct stepping *stepping);

/* Lets go of a thread that waits for our answer, so that it can be held for another purpose, and
 * takes it again. If the rest of its process is to be held too, their stepping ends. */
void stepping_pause(struct stepping *stepping, int tid, bool holds_others);
void stepping_resume(struct stepping *stepping, int tid);

/* Thread `id` has ended; or process `id` has, or has run another program. */
void stepping_forget(struct stepping *stepping, int id);

/* Lets every thread go. The drain must still be running. */
void stepping_stop(struct stepping *stepping);
