#include "analysis/cost.h"

#define PS_PER_NS 1e3
#define SWAMPING_RATIO 3
/* What it takes for samples to overrule the calibration in one call. */
#define FEWEST_SAMPLES 8
#define DEVIATIONS 2

struct cost cost_of_trace(const struct trace *trace, bool raw)
{
    const struct trace_clock *clock = &trace->described.clock;
    return (struct cost){
        .tick_ns = trace_tick_ns(trace),
        .inner_ns = raw ? 0 : (double)clock->inner_ps / PS_PER_NS,
        .outer_ns = raw ? 0 : (double)clock->outer_ps / PS_PER_NS,
    };
}

double cost_excess_ns(const struct trace *trace, const struct frame *frame, uint64_t sampled_ns,
                      uint64_t samples)
{
    struct cost cost = cost_of_trace(trace, false);
    double excess = as_real(sampled_ns) - cost_of_reads(&cost, frame->reads_within);
    double deviation = as_real(sampled_ns) / sqrt(as_real(samples));
    return samples >= FEWEST_SAMPLES && fabs(excess) > DEVIATIONS * deviation ? excess : 0;
}

bool cost_swamps(uint64_t probe_ns, uint64_t rest_ns)
{
    return as_real(probe_ns) > SWAMPING_RATIO * as_real(rest_ns);
}

struct slowdown cost_slowdown(uint64_t traced_ns, uint64_t probe_ns)
{
    if (!traced_ns)
        return (struct slowdown){1, false};
    probe_ns = MIN(probe_ns, traced_ns);
    bool is_least = cost_swamps(probe_ns, traced_ns - probe_ns);
    double added_ns = as_real(probe_ns) * (is_least ? 100 - COST_ERROR_PERCENT : 100) / 100;
    return (struct slowdown){as_real(traced_ns) / (as_real(traced_ns) - added_ns), is_least};
}
