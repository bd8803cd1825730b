/* Steps the threads that ask for it. For the thread that serves requests. */
#pragma once

#include "record/control/hooks.h"
#include "record/control/questions.h"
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
    struct shared *shared;
    struct kernel_feed *const *kernel; /* that of the current recording, or NULL, is there */
    struct step_code code;
    bool is_probed;
    struct step_abilities abilities;
    VECTOR(struct stepped_thread *) threads;
    struct map finished; /* threads that have come to their last address, and not said so yet */
    struct step_totals totals;
    uint64_t busy_since_ns;
};

struct stepping stepping_for(struct shared *shared, struct modules *modules,
                             struct kernel_feed *const *kernel);

/* For a thread that has entered a function, and waits for our answer. `stack` is where its return
 * address lies. */
void stepping_begin_call(struct stepping *stepping, int tid, uint64_t agent, uint64_t stack);

/* Takes the library's questions about stepping, and passes on those about hooks. */
must_check struct error *stepping_answer(struct stepping *stepping, struct hooks *hooks,
                                         struct drain *drain, const struct asked *asked,
                                         uint64_t *count);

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
struct step_totals stepping_stop(struct stepping *stepping);

/* Describes what ran, unless `writer` is NULL, and starts afresh. For after modules_finish. */
void stepping_close(struct stepping *stepping, struct trace_writer *writer);
