/* A source of events: probes, the kernel, stepping, a WebAssembly guest. It starts, yields records,
 * and stops. A recording is a list of these, and knows no more of them than this. */
#pragma once

#include "base/map.h"
#include "source/notes.h"

/* Where records go. */
struct sink {
    struct trace_writer *writer;
    struct map *function_ids; /* a source's key for a function -> its number in the trace */
    struct encoder *encoder;  /* for samples and counts */
};

/* What the source of the calls has seen. */
struct call_totals {
    uint64_t calls, lost_events, inferred_ends;
    uint64_t counted_calls; /* those of the calls that were not timed */
    uint32_t threads, processes;
    uint64_t duration_ns;
    uint64_t paused_ns;   /* threads' waits for the recorder, added up */
    uint64_t busy_ns;     /* of that, known to be spent on a processor */
    uint64_t overhead_ns; /* what probes added, as estimated where no sample can tell */
};

struct module;

/* A module in the process of thread `tid`, which has yet to run it. */
struct placement {
    int tid;
    uint64_t agent;
    struct module *module;
    uint64_t bias;
};

/* A member of the source's own state. Any function may be NULL. */
struct source {
    /* The trace has its header, and the sources before this one have started. */
    struct error *(*start)(struct source *self, struct trace_writer *writer);
    /* Thread `tid` is recorded from now on, with every thread and process that it starts. It may be
     * running, and need not be our child. None is given twice, nor one that another has started. */
    void (*follow)(struct source *self, int tid);
    /* The module is there, with whatever stubs it gets. */
    void (*place)(struct source *self, const struct placement *placement);
    /* Takes in what has come, on the thread that has the writer. Returns how many records. */
    uint64_t (*yield)(struct source *self, struct sink sink);
    /* Makes no more records. Those before it in the list still run. The source of the trace's clock
     * says when it ended. */
    void (*stop)(struct source *self, struct trace_end *end);
    /* All have stopped, or none had started. Describes what it saw, unless `writer` is NULL because
     * the trace is not kept, and frees what it has. */
    void (*close)(struct source *self, struct trace_writer *writer);
};

typedef VECTOR(struct source *) source_list;

void sources_follow_thread(const source_list *sources, int tid);
/* The same for each of its threads. Unless they stand still, one that is born meanwhile may be
 * missed. */
void sources_follow_process(const source_list *sources, int pid);
void sources_place(const source_list *sources, struct placement placement);
uint64_t sources_yield(const source_list *sources, struct sink sink);
