#include "analysis/contents.h"

#include "analysis/cost.h"
#include "analysis/sprint.h"
#include "analysis/wording.h"
#include "trace/basic_blocks.h"

bool trace_has_switches(const struct trace *trace)
{
    vector_each (attachment, &trace->described.attachments)
        if (attachment->type == ATTACHMENT_SWITCHES)
            return true;
    return false;
}

uint64_t trace_untimed_calls(const struct trace *trace)
{
    uint64_t calls = trace->counted_calls;
    vector_each (attachment, &trace->described.attachments)
        calls += attachment->type == ATTACHMENT_CALLS ? attachment->number : 0;
    return calls;
}

bool trace_is_counts_only(const struct trace *trace)
{
    return !trace->calls && !trace->samples && trace_untimed_calls(trace);
}

bool trace_is_wholly_timed(const struct trace *trace)
{
    vector_each (function, &trace->described.functions)
        if (function->flags & FUNCTION_MUTED)
            return false;
    return trace->calls && !trace_untimed_calls(trace);
}

bool trace_has_several_processes(const struct trace *trace)
{
    uint32_t first = 0; /* which is also the id of a thread that was never described */
    vector_each (thread, &trace->described.threads) {
        first = first ? first : thread->pid;
        if (thread->pid && thread->pid != first)
            return true;
    }
    return false;
}

const char *call_noun(const struct trace *trace)
{
    return trace_untimed_calls(trace) ? "timed call" : "call";
}

bool *functions_with_code(const struct trace *trace)
{
    bool *has_code = allocate(trace->names.count, sizeof *has_code);
    vector_each (attachment, &trace->described.attachments)
        if ((attachment->type == ATTACHMENT_CODE || attachment->type == ATTACHMENT_BLOCK_GRAPH) &&
            attachment->function < trace_unknown_function(trace))
            has_code[attachment->function] = true;
    return has_code;
}

const char *function_kind(const struct trace *trace, uint32_t function)
{
    if (function_has_flag(trace, function, FUNCTION_SYSTEM_CALL))
        return "system_call";
    if (function_has_flag(trace, function, FUNCTION_IMPORT))
        return "import";
    return function_has_flag(trace, function, FUNCTION_KERNEL) ? "kernel" : "function";
}

struct counter {
    struct visitor visitor;
    struct totals *totals;
    uint64_t *calls; /* by function */
    struct off_cpu off_cpu;
};

static inline void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    (void)track;
    ((struct counter *)visitor)->calls[frame->function] += frame->is_call;
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, enter, ignore_leaving);
}

static void count_payload(struct visitor *visitor, const struct track *track, struct frame *frame,
                          const struct payload *payload)
{
    (void)track, (void)frame;
    struct totals *totals = ((struct counter *)visitor)->totals;
    uint32_t type = payload->type;
    if (payload_is_event(payload)) {
        totals->events++;
        totals->event_bytes += payload->size;
    }
    totals->counter_values += type == PAYLOAD_COUNTER;
    totals->frames += type == PAYLOAD_FRAME;
    totals->flows += type == PAYLOAD_FLOW_BEGIN;
    totals->arguments += type == PAYLOAD_ARGUMENT || type == PAYLOAD_VALUES;
    totals->switches.blocked += type == PAYLOAD_BLOCKED;
    totals->switches.preempted += type == PAYLOAD_PREEMPTED;
    totals->kernel_lost += type == PAYLOAD_KERNEL_LOST ? payload->number : 0;
}

static void count_sample(struct visitor *visitor, const struct track *track,
                         const struct frame *frame, size_t depth, const struct sample *sample)
{
    (void)track, (void)frame, (void)depth;
    struct totals *totals = ((struct counter *)visitor)->totals;
    totals->kernel_samples += !sample_has_share(sample);
    totals->samples += sample_has_share(sample);
}

static void count_untimed(struct visitor *visitor, const struct count *count)
{
    struct counter *counter = (struct counter *)visitor;
    if (count->type != COUNT_CALLS)
        return;
    counter->calls[count->function] += count->amount;
    counter->totals->calls -= count->amount;
}

static void count_absence(struct visitor *visitor, const struct track *track,
                          const struct frame *frame, const struct absence *absence)
{
    (void)track, (void)frame;
    off_cpu_add(&((struct counter *)visitor)->off_cpu, absence->ticks);
}

struct error *totals_count(struct trace *trace, struct progress *progress, struct totals *totals)
{
    auto_free uint64_t *calls = allocate(trace->names.count, sizeof *calls);
    *totals = (struct totals){0};
    struct counter counter = {
        .visitor = {.enter = enter,
                    .leave = ignore_leaving,
                    .sprint = sprint,
                    .payload = count_payload,
                    .sample = count_sample,
                    .count = count_untimed,
                    .absence = count_absence},
        .totals = totals,
        .calls = calls,
    };
    struct error *error = walk_trace(trace, &SELECT_ALL, &counter.visitor, progress);
    for (uint32_t function = 0; function < trace->names.count; function++) {
        totals->calls += calls[function];
        if (function_has_flag(trace, function, FUNCTION_SYSTEM_CALL))
            totals->system_calls += calls[function];
        if (function_has_flag(trace, function, FUNCTION_IMPORT))
            totals->import_calls += calls[function];
    }
    struct cost cost = cost_of_trace(trace, true);
    totals->off_cpu_ns = cost_off_cpu_ns(&cost, counter.off_cpu);
    return error;
}
