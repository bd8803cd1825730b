/* How long the single calls of some functions took, and which were the slowest and the typical. */
#pragma once

#include "analysis/histogram.h"
#include "analysis/walk.h"

/* Calls of the wanted functions are numbered from 1 as a walk enters them. */
struct found_call {
    uint64_t number; /* 0 for none */
    uint32_t function;
    uint64_t ns;
    uint64_t start, end; /* ticks, by the clock as it was */
    uint32_t thread;     /* that entered it */
    bool changed_thread;
};

struct function_durations {
    uint64_t calls;
    double sum_ns;
    struct histogram histogram;
    VECTOR(uint64_t) examples; /* by the histogram's bucket: the number of a call in it */
};

struct durations {
    VECTOR(struct function_durations) functions; /* by id */
    struct found_call slowest;
};

/* `wanted` has a flag for each function of the trace. Free `durations` also after an error. */
must_check struct error *durations_find(struct trace *trace, const struct selection *selection,
                                        const bool *wanted, struct progress *progress,
                                        struct durations *durations);

/* The number of a call that took the median time, to within 3%. It must have had a call. */
uint64_t durations_typical_call(const struct function_durations *durations);

/* Narrows the selection to the time and the thread of the call. */
void select_call(const struct trace *trace, const struct found_call *call,
                 struct selection *selection);

void durations_free(struct durations *durations);
