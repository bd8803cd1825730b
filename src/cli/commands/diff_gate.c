/* fluoro diff --fail-above: a check must not pass because part of a run is missing. */
#include <inttypes.h>

#include "analysis/contents.h"
#include "cli/commands/diff.h"

enum measure gate_measure(const struct gate *gate)
{
    return gate->has_counts_only ? MEASURE_CALLS
           : gate->with_waiting  ? MEASURE_WITH_WAITING
                                 : MEASURE_CPU;
}

static struct error *check_ending(const struct gate *gate, const struct trace *trace)
{
    uint32_t status = trace->described.end.exit_status;
    if (!trace_is_complete(trace) || trace->lost_events)
        return error_hint(error_new("it lacks some of its calls"), "record it again, to its end");
    if (status != gate->status)
        return error_hint(error_new("its program ended with status %" PRIu32, status),
                          "if it is meant to, add --status %" PRIu32, status);
    return NULL;
}

static struct error *check_contents(const struct trace *trace, const struct profile *profile,
                                    const struct run_figures *run)
{
    if (!profile->calls || (!run->calls && !run->ns))
        return error_hint(error_new("it has recorded nothing to compare"),
                          "`fluoro info %s` shows what it holds", trace->path);
    /* Samples still see the time of a muted function. */
    if (count_muted_functions(trace) && !profile->is_estimated)
        return error_hint(error_new("it lacks the later calls of muted functions"),
                          "record it again without --budget");
    return NULL;
}

void gate_add_run(struct gate *gate, enum side side, const struct trace *trace,
                  const struct profile *profile)
{
    auto_free bool *watched = NULL;
    struct error *fault = check_ending(gate, trace);
    if (gate->watched)
        fault = error_first(fault, match_functions(trace, gate->watched, &watched));
    enum measure measure = gate->with_waiting ? MEASURE_WITH_WAITING : MEASURE_CPU;
    struct run_figures run = run_figures_of(trace, profile, watched, measure);
    vector_push(&gate->runs[side], run);
    gate->has_counts_only |= trace_is_counts_only(trace);
    fault = error_first(fault, check_contents(trace, profile, &run));
    if (fault)
        gate->fault = error_first(gate->fault,
                                  error_wrap(fault, "--fail-above cannot judge %s", trace->path));
}

size_t gate_median_run(const struct gate *gate, enum side side)
{
    const run_list *runs = &gate->runs[side];
    size_t median = 0;
    for (size_t i = 0; i < runs->count; i++) {
        double value = run_value(&runs->items[i], gate_measure(gate));
        size_t before = 0;
        for (size_t k = 0; k < runs->count; k++) {
            double other = run_value(&runs->items[k], gate_measure(gate));
            before += other < value || (other == value && k < i);
        }
        median = before == (runs->count - 1) / 2 ? i : median;
    }
    return median;
}

char *gate_subject(const struct gate *gate)
{
    bool has_waiting = false;
    for (enum side side = 0; side < SIDES; side++)
        vector_each (run, &gate->runs[side])
            has_waiting |= run->has_waiting;
    const char *what = gate->has_counts_only ? "number of calls"
                       : has_waiting         ? "time"
                                             : "CPU time";
    return gate->watched ? string_format("%s of %s", what, gate->watched) : string_copy(what);
}

struct error *gate_judge(struct gate *gate)
{
    const struct time_growth *growth = &gate->growth;
    gate->growth = growth_between(gate->runs, gate_measure(gate));
    if (!gate->limit.is_given)
        return NULL;
    gate->verdict = gate->fault ? VERDICT_FAILED : growth_verdict(growth, gate->limit.share);
    if (gate->fault || gate->verdict == VERDICT_PASSED)
        return take(gate->fault);
    auto_free char *subject = gate_subject(gate);
    if (gate->verdict == VERDICT_FAILED)
        return error_new("the %s grew by %.1f%%, which is above %g%%", subject, 100 * growth->share,
                         100 * gate->limit.share);
    return error_hint(
        error_new("inconclusive: the %s changed by %+.1f%%, but the noise is %.1f%%, which is "
                  "above %g%%",
                  subject, 100 * growth->share, 100 * growth->noise, 100 * gate->limit.share),
        "record more runs of each side, in turns, and give their two folders; or use a quieter "
        "machine");
}

void gate_free(struct gate *gate)
{
    for (enum side side = 0; side < SIDES; side++)
        vector_free(&gate->runs[side]);
    error_free(take(gate->fault));
}
