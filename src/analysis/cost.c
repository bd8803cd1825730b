#include "analysis/cost.h"

#define PS_PER_NS 1e3

struct cost cost_of_trace(const struct trace *trace, bool raw)
{
    const struct trace_clock *clock = &trace->described.clock;
    return (struct cost){
        .step_ns = trace_step_ns(trace),
        .inner_ns = raw ? 0 : (double)clock->inner_ps / PS_PER_NS,
        .outer_ns = raw ? 0 : (double)clock->outer_ps / PS_PER_NS,
    };
}
