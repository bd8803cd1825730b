/* The thread that reads the traced threads' chunks, and writes the trace. It learns of every task
 * but a new program's first from the events of the task that made it. */
#pragma once

#include "record/drain/policy.h"
#include "record/drain/running.h"
#include "source/kernel/kernel.h"
#include "source/modules/naming.h"
#include "target/inspect.h"

struct drain;
struct sampling;
struct tasks;

/* How much of the past a flight recorder keeps: one of the two. With neither, all is written. */
struct flight_limits {
    uint64_t ns, bytes;
};

/* The writer is the drain's alone until drain_stop, so it is the thread on which the other sources
 * yield. NULL if no thread can be started. */
struct drain *drain_start(struct shared *shared, struct trace_writer *writer,
                          struct modules *modules, const source_list *sources,
                          struct kernel_feed *kernel, struct sampling *sampling,
                          struct flight_limits last, double budget);

/* For a trace that is watched as it grows. */
void drain_flush_often(struct drain *drain);

/* Process `pid` has become a new program, whose thread has `channel`; or 0 if it isn't traced. */
void drain_exec(struct drain *drain, int pid, uint32_t channel);
/* The threads are the drain's to free. They have been recording since `cycles`. */
void drain_attach(struct drain *drain, int pid, running_list threads, uint64_t cycles);

/* The functions that a budget wants turned off, or NULL if all are timed. */
struct muting_choice *drain_muting_choice(struct drain *drain);

/* Has a flight recorder save what it holds. The reason is a constant. */
void drain_save(struct drain *drain, const char *reason);

/* Ends the open calls of these functions, whose exits will not be seen. The process is held, and
 * this waits until it is done. */
void drain_unhooked(struct drain *drain, int pid, const number_list *functions);
void drain_death(struct drain *drain, int pid, int signal);

/* How many traced processes were alive when all that was said before had been taken in. Waits for
 * that. */
size_t drain_live_processes(struct drain *drain);
/* The same, with their ids; one that is not known yet is 0. */
void drain_list_processes(struct drain *drain, id_list *pids);

/* Reads what is left, ends every open frame and frees the drain. `end` gets the time. */
void drain_stop(struct drain *drain, struct call_totals *totals, struct trace_end *end);
