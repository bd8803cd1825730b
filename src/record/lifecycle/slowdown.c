#include "record/lifecycle/slowdown.h"

/* The timer interrupts the kernel as often as the program, but leaves no sample there. */
static uint64_t unseen_interrupts_ns(const struct sample_totals *samples, uint64_t cpu_ns)
{
    uint64_t unseen_ns = cpu_ns - MIN(samples->timer_ns, cpu_ns);
    return (unsigned __int128)unseen_ns * samples->interrupted_ns / MAX(samples->timer_ns, 1);
}

struct measured_slowdown slowdown_measure(const struct record_result *result)
{
    const struct sample_totals *samples = &result->samples;
    if (!samples->cpu_ns)
        return (struct measured_slowdown){0};
    uint64_t cpu_ns = MAX(samples->cpu_ns, result->children_ns);
    /* That is part of the stalls. */
    cpu_ns -= MIN(result->injected_ns + MAX(result->events.busy_ns, samples->busy_ns), cpu_ns);
    /* Samples can't tell less than one of them stands for. */
    uint64_t probe_ns = MIN(samples->probe_ns + unseen_interrupts_ns(samples, cpu_ns),
                            cpu_ns - cpu_ns / (samples->samples + 1));
    /* Other programs may have kept it waiting too. */
    uint64_t displaced_ns =
        MIN(samples->queued_ns + result->kernel.preempted_ns, result->recorder_ns);
    uint64_t stalled_ns = result->adopting_ns + result->events.paused_ns + result->attach_pause_ns +
                          result->detach_pause_ns + result->around_ns;
    return (struct measured_slowdown){cpu_ns - probe_ns, probe_ns + stalled_ns + displaced_ns};
}
