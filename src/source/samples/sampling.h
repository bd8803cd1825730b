/* Samples on their way into the trace. For the thread that has the writer. */
#pragma once

#include "source/kernel/feed.h"
#include "source/samples/samples.h"
#include "source/samples/space.h"
#include "source/timebase.h"

/* Starts zeroed. */
struct sampled_thread {
    uint64_t owed_ns; /* what samples have cost it, as far as the trace doesn't say so yet */
    struct polled_thread *polled;
    bool is_of_new_program; /* so it is in the loader until its first call */
    uint64_t counted_tick;  /* up to which the trace has its CPU time */
    /* The part of its time that counting takes, and what has added up since that was found. */
    double counting_share;
    uint64_t calls_before, timed_before, worked_ns;
};

/* A thread, as the drain knows it. */
struct sample_subject {
    struct sampled_thread *own;
    struct sampled_space *space;
    int pid, tid;
    uint32_t number;                                        /* in the trace */
    uint64_t timed_calls, counted_calls, counted_functions; /* so far */
    struct sink sink;
    const struct timebase *timebase;
};

/* These three accept NULL for `sampling`. */

bool sampling_polls(const struct sampling *sampling);

/* Brings the space of process `pid` up to `tick`. */
void sampling_catch_up(struct sampling *sampling, struct sampled_space *space, int pid,
                       const struct timebase *timebase, uint64_t tick);

/* For a record of KERNEL_STACK. */
void sampling_take_copy(struct sampling *sampling, const struct sample_subject *subject,
                        const struct waiting_record *record, uint64_t tick);

/* These are for one that polls. */

/* For a thread whose id has become known. It has been recorded since `tick`; with `is_new`, it was
 * born then. */
void sampling_begin_polls(struct sampling *sampling, const struct sample_subject *subject,
                          const _Atomic uint64_t *where, bool is_new, uint64_t tick);
/* In each round after that. */
void sampling_take_polls(struct sampling *sampling, const struct sample_subject *subject);
void sampling_end_polls(struct sampling *sampling, const struct sample_subject *subject,
                        uint64_t tick);
