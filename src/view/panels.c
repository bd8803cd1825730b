#include "view/panels.h"

#include "analysis/callers.h"
#include "analysis/cost.h"
#include "analysis/kept.h"
#include "analysis/sprint.h"
#include "view/reply.h"

/* Enough for a flame graph to be zoomed into a hundredth of itself. */
#define MOST_FLAME_NODES 40000
/* Each doubling of the duration has four bars. web/histogram.js agrees. */
#define BAR_BITS 2

struct error *panel_functions(struct trace *trace, const struct selection *selection,
                              struct progress *progress, buffer *out)
{
    struct profile profile;
    struct error *error = kept_profile(trace, selection, progress, &profile);
    reply_open(out, "[");
    vector_each (row, &profile.functions) {
        reply_open(out, "[");
        reply_numbers(out, row->function, row->calls, row->self_ns, row->total_ns, row->min_ns,
                      row->p50_ns, row->p99_ns, row->max_ns, off_cpu_sum(row->off_cpu_ns),
                      row->is_timed, row->mostly_probes);
        reply_numbers(out, profile.knows_cpu ? (int64_t)function_cpu_ns(row) : -1,
                      row->calls - row->untimed_calls, row->samples, row->self_error_ns);
        buffer_text(out, "]");
    }
    buffer_text(out, "]");
    profile_free(&profile);
    return error;
}

static void write_pairs(const struct trace *trace, const struct tree *tree, buffer *out)
{
    auto_vector edge_list edges = callers_in_tree(trace, tree, NULL);
    reply_open(out, "\"pairs\":[");
    vector_each (edge, &edges)
        reply_numbers(out, (int32_t)edge->caller, edge->callee, edge->calls, edge->total_ns);
    buffer_text(out, "]");
}

struct error *panel_tree(struct trace *trace, const struct selection *selection,
                         struct progress *progress, buffer *out)
{
    struct tree tree;
    struct error *error = tree_build(trace, selection, NULL, progress, &tree);
    if (!error) {
        reply_open(out, "{");
        write_pairs(trace, &tree, out);
        tree_keep_heaviest(&tree, MOST_FLAME_NODES, 1);
        reply_open(out, "\"nodes\":[");
        size_t depth = 0;
        uint32_t at = TREE_ROOT;
        do {
            const struct tree_node *node = &tree.nodes.items[at];
            reply_numbers(out, depth, (int32_t)node->function, node->calls, node->self_ns,
                          node->total_ns, off_cpu_sum(tree_off_cpu(&tree, node)->total_ns));
        } while ((at = tree_next(&tree, at, &depth)));
        buffer_text(out, "]}");
    }
    tree_free(&tree);
    return error;
}

struct bar {
    uint64_t count, longest_ns;
    uint64_t end, ticks; /* of the longest call */
    uint32_t thread;
};

/* Only the bars up to the longest call exist. */
typedef VECTOR(struct bar) bar_list;

struct counter {
    struct visitor visitor;
    struct cost cost;
    bar_list *bars; /* by function */
};

static inline void ignore_entering(struct visitor *visitor, const struct track *track,
                                   struct frame *frame)
{
    (void)visitor, (void)track, (void)frame;
}

static inline void count_call(struct visitor *visitor, const struct track *track,
                              const struct frame *frame)
{
    struct counter *counter = (struct counter *)visitor;
    if (!frame->is_call)
        return;
    uint64_t ns = whole_ns(cost_duration_ns(&counter->cost, track, frame));
    unsigned shift = 63 - BAR_BITS - __builtin_clzll(ns | 1U << BAR_BITS);
    size_t place = (shift << BAR_BITS) + (ns >> shift);
    struct bar *bar = vector_at(&counter->bars[frame->function], place);
    if (unlikely(!bar->count++ || ns > bar->longest_ns))
        *bar = (struct bar){bar->count, ns, track->now, frame->ticks, track->runner};
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, ignore_entering, count_call);
}

struct error *panel_histograms(struct trace *trace, const struct selection *selection,
                               struct progress *progress, buffer *out)
{
    auto_free bar_list *bars = allocate(trace->names.count, sizeof *bars);
    struct counter counter = {{.enter = ignore_entering, .leave = count_call, .sprint = sprint},
                              cost_of_trace(trace, selection->raw),
                              bars};
    struct error *error = walk_trace(trace, selection, &counter.visitor, progress);
    reply_open(out, "[");
    for (size_t function = 0; function < trace->names.count; function++) {
        reply_open(out, "[");
        vector_each (bar, &bars[function])
            if (bar->count)
                reply_numbers(out, bar - bars[function].items, bar->count, bar->longest_ns,
                              bar->end, bar->ticks, bar->thread);
        buffer_text(out, "]");
        vector_free(&bars[function]);
    }
    buffer_text(out, "]");
    return error;
}
