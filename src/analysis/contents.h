/* What a trace holds besides timed calls. */
#pragma once

#include "analysis/walk.h"

/* Whether time off the processor is known. Without switches it is not 0, but unknown. */
bool trace_has_switches(const struct trace *trace);

/* The calls that were counted but have no events. */
uint64_t trace_untimed_calls(const struct trace *trace);

/* Whether it has such calls, and no times at all. */
bool trace_is_counts_only(const struct trace *trace);

/* Whether every call of every function with probes has its events. */
bool trace_is_wholly_timed(const struct trace *trace);

bool trace_has_several_processes(const struct trace *trace);

/* What a view that has only the calls with events names one. */
const char *call_noun(const struct trace *trace);

/* A flag for each function, for the caller to free: whether the trace holds its code. */
bool *functions_with_code(const struct trace *trace);

/* "function", "system_call", "import" or "kernel". */
const char *function_kind(const struct trace *trace, uint32_t function);

struct totals {
    uint64_t calls; /* that have events */
    uint64_t system_calls, import_calls;
    uint64_t events, event_bytes, counter_values, frames, flows, arguments;
    struct off_cpu switches, off_cpu_ns;
    uint64_t samples, kernel_samples, kernel_lost;
};

/* Reads every event. */
must_check struct error *totals_count(struct trace *trace, struct progress *progress,
                                      struct totals *totals);
