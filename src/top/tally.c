#include "top/tally.h"

/* As in a walk. Deeper frames are only counted. */
#define MOST_FRAMES (1U << 23)
#define NO_THREAD UINT32_MAX

struct live_frame {
    uint32_t function;
    bool is_call;
    uint64_t start, reads_before; /* its stack's `counted` and `reads` as it began */
};

struct live_stack {
    VECTOR(struct live_frame) frames;
    uint64_t excess; /* frames beyond MOST_FRAMES */
    uint32_t occupant;
    uint32_t away; /* PAYLOAD_BLOCKED or PAYLOAD_PREEMPTED while its thread is off the processor */
    uint64_t reached; /* the tick of its last event */
    uint64_t charged; /* the tick up to which its time is in the tally */
    uint64_t counted; /* its ticks so far, less pauses and suspensions */
    uint64_t reads;   /* of the clock */
};

static struct function_tally *innermost(struct tally *tally, const struct live_stack *stack)
{
    uint32_t function = stack->frames.count ? vector_last(&stack->frames)->function : NO_FUNCTION;
    return function < tally->functions.count ? &tally->functions.items[function] : NULL;
}

static void charge(struct tally *tally, struct live_stack *stack, uint64_t tick)
{
    struct function_tally *function = innermost(tally, stack);
    if (function) {
        int64_t *sum = stack->away == PAYLOAD_BLOCKED ? &function->blocked_ticks
                       : stack->away                  ? &function->preempted_ticks
                                                      : &function->self_ticks;
        *sum = (int64_t)((uint64_t)*sum + tick - stack->charged);
    }
    stack->charged = tick;
}

static void run_until(struct tally *tally, struct live_stack *stack, uint64_t tick)
{
    tick = MAX(tick, stack->reached);
    charge(tally, stack, tick);
    stack->counted += tick - stack->reached;
    stack->reached = tick;
}

static void skip_until(struct tally *tally, struct live_stack *stack, uint64_t tick)
{
    charge(tally, stack, stack->reached);
    stack->charged = stack->reached = tick;
}

static void enter(struct tally *tally, struct live_stack *stack, uint64_t id, bool is_call)
{
    struct function_tally *caller = innermost(tally, stack);
    if (caller)
        caller->children += is_call;
    if (id < tally->functions.count)
        tally->functions.items[id].row.has_run = true;
    if (is_call && id < tally->functions.count) {
        tally->functions.items[id].calls++;
        stack->reads += tally->functions.items[id].reads;
    }
    if (stack->frames.count == MOST_FRAMES)
        stack->excess++;
    else
        vector_push(&stack->frames, (struct live_frame){MIN(id, NO_FUNCTION), is_call,
                                                        stack->counted, stack->reads});
}

static void leave(struct tally *tally, struct live_stack *stack, bool is_timed,
                  const struct cost *cost)
{
    if (stack->excess || !stack->frames.count) {
        stack->excess -= stack->excess > 0;
        return;
    }
    struct function_tally *function = innermost(tally, stack);
    struct live_frame frame = vector_pop(&stack->frames);
    if (!function || !frame.is_call || !is_timed)
        return;
    double ns = cost_total_ns(cost, (struct frame_sum){stack->counted - frame.start,
                                                       function->reads == READS_OF_TIMED,
                                                       stack->reads - frame.reads_before});
    function->ended++;
    function->ended_ns += ns;
    histogram_add(&function->durations, whole_ns(ns));
}

/* Any event of a run but a pause. */
static inline void take_event(struct tally *tally, struct live_stack *stack,
                              const struct event *event, const struct cost *cost)
{
    run_until(tally, stack, event->tick);
    stack->away = 0;
    if (event->type == EVENT_IS_ENTRY) {
        enter(tally, stack, event->entry.function, event->entry.is_call);
    } else if (event->type == EVENT_IS_END) {
        leave(tally, stack, event->how == EVENT_RETURN || event->how == EVENT_UNWOUND, cost);
    } else if (event->type == EVENT_IS_LOSS) {
        tally->lost_events += event->lost;
    } else {
        uint32_t type = event->payload.type;
        stack->away = type == PAYLOAD_BLOCKED || type == PAYLOAD_PREEMPTED ? type : 0;
        tally->knows_switches |= stack->away != 0;
    }
}

/* NULL if it is on none. Another thread may have taken over its stack, if that run came first. */
static struct live_stack *stack_of(const struct tally *tally, uint32_t thread)
{
    const uint64_t *number = map_find(&tally->occupied, thread);
    struct live_stack **stack = number ? keyed_find(&tally->stacks, *number) : NULL;
    return stack && (*stack)->occupant == thread ? *stack : NULL;
}

static struct live_stack *change_stack(struct tally *tally, const struct event_run *run)
{
    struct live_stack *left = stack_of(tally, run->thread);
    struct live_stack *stack = *keyed_item(&tally->stacks, run->stack, allocate(1, sizeof *stack));
    *map_insert(&tally->occupied, run->thread) = run->stack;
    if (left) {
        run_until(tally, left, run->start);
        if (left == stack)
            return stack;
        left->occupant = NO_THREAD;
    }
    skip_until(tally, stack, run->start);
    stack->occupant = run->thread;
    stack->away = 0;
    return stack;
}

/* The thread may have ended. If not, it has no time to be charged until its next run. */
static void end_run(struct tally *tally, struct live_stack *stack, uint32_t thread)
{
    if (stack->frames.count)
        return;
    stack->occupant = NO_THREAD;
    map_remove(&tally->occupied, thread);
}

static void take_sample(struct tally *tally, const struct trace *trace, const struct sample *sample)
{
    const struct live_stack *stack = stack_of(tally, sample->thread);
    size_t depth = stack && innermost(tally, stack) ? stack->frames.count : 0;
    tally->has_sampler = true;
    estimator_add_sample(&tally->estimator, trace, sample,
                         OPEN_CALLS(vector_last(&stack->frames), depth));
}

static void take_count(struct tally *tally, const struct count *count)
{
    evidence_add_count(&tally->estimator.evidence, count);
    if (count->type == COUNT_CALLS && count->function < tally->functions.count)
        tally->functions.items[count->function].untimed_calls += count->amount;
}

void tally_events(struct tally *tally, struct event_cursor *cursor, const struct cost *cost)
{
    const struct trace *trace = cursor->trace;
    for (uint32_t id = tally->functions.count; id < trace->described.functions.count; id++)
        vector_push(&tally->functions, (struct function_tally){.reads = function_reads(trace, id)});
    for (struct event event; event_next(cursor, &event);) {
        if (event.type == EVENT_IS_RUN)
            tally->stack = change_stack(tally, event.run);
        else if (event.type == EVENT_IS_RUN_END)
            end_run(tally, tally->stack, event.run->thread);
        else if (event.type == EVENT_IS_PAUSE)
            skip_until(tally, tally->stack, event.tick);
        else if (event.type == EVENT_IS_SAMPLE && sample_has_share(&event.sample))
            take_sample(tally, trace, &event.sample);
        else if (event.type == EVENT_IS_COUNT)
            take_count(tally, &event.count);
        else if (event.type >= EVENT_IS_ENTRY && event.type <= EVENT_IS_PAYLOAD)
            take_event(tally, tally->stack, &event, cost);
    }
}

static struct measured_time measure(const struct function_tally *function, const struct cost *cost)
{
    uint64_t timed_calls = function->reads == READS_OF_TIMED ? function->calls : 0;
    double running = (double)MAX(function->self_ticks, 0) * cost->tick_ns;
    double blocked = (double)MAX(function->blocked_ticks, 0) * cost->tick_ns;
    double preempted = (double)MAX(function->preempted_ticks, 0) * cost->tick_ns;
    return (struct measured_time){
        .wall = running + blocked + preempted,
        .probes = cost_of_own_probes(cost, (struct frame_sum){0, timed_calls, function->children}),
        .stretches = as_real(function->calls + function->children + 1),
        .blocked = blocked,
        .preempted = preempted,
    };
}

static void close_function(struct function_tally *function, bool is_muted,
                           const struct estimate *estimate)
{
    struct snapshot_row row = function->row;
    row.is_muted = is_muted;
    row.calls = function->calls + function->untimed_calls;
    row.all_calls += row.calls;
    row.has_run |= row.calls > 0;
    row.is_counted = function->untimed_calls;
    row.self_ns = whole_ns(estimate->self.cpu);
    row.off_cpu_ns = whole_ns(estimate->self.blocked + estimate->self.preempted);
    if (function->ended || !is_muted) {
        row.has_durations = function->ended;
        row.mean_ns = whole_ns(function->ended_ns / as_real(MAX(function->ended, 1)));
        row.p99_ns = histogram_percentile(&function->durations, 99);
        row.max_ns = function->durations.greatest;
    }
    histogram_free(&function->durations);
    *function = (struct function_tally){.self_ticks = MIN(function->self_ticks, 0),
                                        .blocked_ticks = MIN(function->blocked_ticks, 0),
                                        .preempted_ticks = MIN(function->preempted_ticks, 0),
                                        .reads = function->reads,
                                        .row = row};
}

void tally_close_interval(struct tally *tally, uint64_t now, uint64_t settled,
                          const struct cost *cost, const struct descriptions *described)
{
    /* A silent thread is still where it was. That it is running there, we claim only for sure. */
    vector_each (stack, &tally->stacks)
        if ((*stack)->occupant != NO_THREAD)
            charge(tally, *stack, MAX((*stack)->away ? now : settled, (*stack)->charged));
    struct estimator *estimator = &tally->estimator;
    estimator->evidence.has_sampler = tally->has_sampler;
    estimator->evidence.has_switches = tally->knows_switches;
    for (size_t id = 0; id < tally->functions.count; id++)
        estimator_time_of(estimator, id)->measured = measure(&tally->functions.items[id], cost);
    auto_free struct estimate *estimates = estimator_solve(estimator, tally->functions.count);
    for (size_t id = 0; id < tally->functions.count; id++)
        close_function(&tally->functions.items[id],
                       described->functions.items[id].flags & FUNCTION_MUTED, &estimates[id]);
    estimator_free(estimator);
}

void tally_free(struct tally *tally)
{
    vector_each (function, &tally->functions)
        histogram_free(&function->durations);
    vector_each (stack, &tally->stacks) {
        vector_free(&(*stack)->frames);
        free(*stack);
    }
    vector_free(&tally->functions);
    keyed_free(&tally->stacks);
    map_free(&tally->occupied);
    estimator_free(&tally->estimator);
}
