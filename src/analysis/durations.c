#include "analysis/durations.h"

#include "analysis/cost.h"
#include "analysis/sprint.h"

struct open_call {
    uint64_t number, start;
    uint32_t thread;
};

struct finder {
    struct visitor visitor;
    const bool *wanted;
    struct cost cost;
    struct durations *durations;
    uint64_t entered;
    /* A frame's mark is its place here. Stacks interleave, so places are freed in any order. */
    VECTOR(struct open_call) open;
    VECTOR(uint32_t) free_places;
};

static void open_call(struct finder *finder, const struct track *track, struct frame *frame)
{
    frame->mark = finder->free_places.count ? vector_pop(&finder->free_places) : finder->open.count;
    *vector_at(&finder->open, frame->mark) =
        (struct open_call){++finder->entered, track->now, track->runner};
}

static void close_call(struct finder *finder, const struct track *track, const struct frame *frame)
{
    const struct open_call *call = &finder->open.items[frame->mark];
    vector_push(&finder->free_places, frame->mark);
    double exact_ns = cost_duration_ns(&finder->cost, track, frame);
    uint64_t ns = whole_ns(exact_ns);
    struct function_durations *durations = &finder->durations->functions.items[frame->function];
    durations->calls++;
    durations->sum_ns += exact_ns;
    histogram_add(&durations->histogram, ns);
    uint64_t *example = vector_at(&durations->examples, histogram_bucket(ns));
    struct found_call *slowest = &finder->durations->slowest;
    bool is_slowest = ns > slowest->ns || !slowest->number;
    if (is_slowest) {
        /* In a narrow spread the slowest shares its bucket, and is no example for it. */
        struct function_durations *former = &finder->durations->functions.items[slowest->function];
        if (slowest->number)
            former->examples.items[histogram_bucket(slowest->ns)] = slowest->number;
        *slowest = (struct found_call){call->number,
                                       frame->function,
                                       ns,
                                       call->start,
                                       track->now,
                                       call->thread,
                                       !track->is_own || call->thread != track->runner};
    }
    if (!is_slowest || !*example)
        *example = call->number;
}

static inline void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct finder *finder = (struct finder *)visitor;
    if (unlikely(finder->wanted[frame->function]) && frame->is_call)
        open_call(finder, track, frame);
}

static inline void leave(struct visitor *visitor, const struct track *track,
                         const struct frame *frame)
{
    struct finder *finder = (struct finder *)visitor;
    if (unlikely(finder->wanted[frame->function]) && frame->is_call)
        close_call(finder, track, frame);
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, enter, leave);
}

struct error *durations_find(struct trace *trace, const struct selection *selection,
                             const bool *wanted, struct progress *progress,
                             struct durations *durations)
{
    *durations = (struct durations){0};
    vector_resize(&durations->functions, trace->names.count);
    struct finder finder = {
        .visitor = {.enter = enter, .leave = leave, .sprint = sprint},
        .wanted = wanted,
        .cost = cost_of_trace(trace, selection->raw),
        .durations = durations,
    };
    struct error *error = walk_trace(trace, selection, &finder.visitor, progress);
    vector_free(&finder.open);
    vector_free(&finder.free_places);
    return error;
}

uint64_t durations_typical_call(const struct function_durations *durations)
{
    uint64_t median_ns = histogram_percentile(&durations->histogram, 50);
    return durations->examples.items[histogram_bucket(median_ns)];
}

void select_call(const struct trace *trace, const struct found_call *call,
                 struct selection *selection)
{
    /* Rounding may go either way, and both ends of the call must be within. */
    struct cost cost = cost_of_trace(trace, true);
    uint64_t from_ns = cost_ticks_ns(&cost, call->start);
    uint64_t to_ns = cost_ticks_ns(&cost, call->end);
    from_ns -= from_ns && trace_tick_at(trace, from_ns) > call->start;
    to_ns += trace_tick_at(trace, to_ns) <= call->end;
    selection->from_ns = MAX(selection->from_ns, from_ns);
    selection->to_ns = MIN(selection->to_ns, to_ns);
    if (!call->changed_thread)
        selection->tid = trace->described.threads.items[call->thread].tid;
}

void durations_free(struct durations *durations)
{
    vector_each (function, &durations->functions) {
        histogram_free(&function->histogram);
        vector_free(&function->examples);
    }
    vector_free(&durations->functions);
}
