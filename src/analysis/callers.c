#include "analysis/callers.h"

#include "analysis/cost.h"
#include "analysis/recursion.h"

struct edge_tally {
    uint32_t callee, caller;
    struct frame_sum self, total;
    bool has_recursion;
};

struct finder {
    struct visitor visitor;
    const bool *wanted;
    struct open_frames *open; /* by function */
    struct map parked;
    struct map places; /* from callee and caller to 1 + the place in `tallies` */
    VECTOR(struct edge_tally) tallies;
};

static void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct finder *finder = (struct finder *)visitor;
    if (finder->wanted[frame->function])
        recursion_enter(&finder->parked, &finder->open[frame->function], track, frame);
}

static void leave(struct visitor *visitor, const struct track *track, const struct frame *frame)
{
    struct finder *finder = (struct finder *)visitor;
    uint32_t callee = frame->function;
    if (!finder->wanted[callee])
        return;
    uint32_t caller = frame[-1].function;
    uint64_t *place = map_insert(&finder->places, (uint64_t)callee << 32 | caller);
    if (!*place) {
        vector_push(&finder->tallies, (struct edge_tally){.callee = callee, .caller = caller});
        *place = finder->tallies.count;
    }
    struct edge_tally *tally = &finder->tallies.items[*place - 1];
    sum_add_self(&tally->self, frame);
    if (recursion_leave(&finder->parked, &finder->open[callee], track, frame))
        sum_add_total(&tally->total, frame);
    else
        tally->has_recursion = true;
}

struct error *callers_find(struct trace *trace, const struct selection *selection,
                           const bool *wanted, struct progress *progress, edge_list *edges)
{
    auto_free struct open_frames *open = allocate(trace->described.functions.count, sizeof *open);
    struct finder finder = {
        .visitor = {.enter = enter, .leave = leave},
        .wanted = wanted,
        .open = open,
    };
    struct error *error = walk_trace(trace, selection, &finder.visitor, progress);

    struct cost cost = cost_of_trace(trace, selection->raw);
    vector_each (tally, &finder.tallies) {
        struct frame_sum self = sum_with_probes(trace, tally->callee, tally->self);
        struct frame_sum total = sum_with_probes(trace, tally->callee, tally->total);
        struct call_edge edge = {
            .callee = tally->callee,
            .caller = tally->caller,
            .calls = tally->self.calls,
            .self_ns = whole_ns(cost_self_ns(&cost, self)),
            .total_ns = whole_ns(cost_total_ns(&cost, total)),
        };
        /* Only recursion can make the self time the greater. */
        if (!tally->has_recursion)
            edge.total_ns = MAX(edge.total_ns, edge.self_ns);
        vector_push(edges, edge);
    }
    map_free(&finder.parked);
    map_free(&finder.places);
    vector_free(&finder.tallies);
    return error;
}
