#include "analysis/tree_estimate.h"

#include <math.h>

#include "analysis/cost.h"

/* A gap of fewer periods than this is more likely chance than a wait. */
#define DOUBTFUL_PERIODS 4

struct node_time {
    struct time_split self;
    double seen, own_work; /* by the samples beneath its calls, and by those in its own code */
    double given;          /* of its time, to what those samples show */
};

/* A node's claims on the time that its function keeps for itself. */
enum claim {
    BY_EVENTS,
    BY_SAMPLES,
    BY_BLOCKING,
    BY_PREEMPTION,
    CLAIMS,
};

struct function_time {
    struct time_split kept;
    double claims[CLAIMS];
};

struct sharing {
    struct tree *tree;
    const struct measured_time *measured;
    const struct evidence *evidence;
    struct node_time *nodes;
    struct innermost_time *times; /* these two by 1 + function */
    struct function_time *functions;
};

static uint32_t place_of(const struct sharing *sharing, uint32_t node)
{
    return sharing->tree->nodes.items[node].function + 1;
}

static void add_measured(struct measured_time *sum, const struct measured_time *more)
{
    sum->wall += more->wall;
    sum->probes += more->probes;
    sum->stretches += more->stretches;
    sum->blocked += more->blocked;
    sum->preempted += more->preempted;
}

static void give_to_leaf(struct sharing *sharing, const struct tree_hit *hit)
{
    uint32_t place = place_of(sharing, hit->innermost);
    struct node_time *own = &sharing->nodes[hit->innermost];
    struct tree_node *leaf = &sharing->tree->nodes.items[hit->leaf];
    own->seen += hit->time.work + hit->time.probes;
    if (hit->leaf == hit->innermost || !sharing->times[place].is_split)
        own->own_work += hit->time.work;
    leaf->samples += (uint32_t)hit->time.count;
    if (hit->leaf == hit->innermost)
        return;
    struct time_split share = innermost_share(&sharing->times[place], hit->time);
    split_add(&sharing->nodes[hit->leaf].self, share, 1);
    split_add(&sharing->functions[place].kept, share, -1);
    own->given += split_sum(share);
}

/* Its claim by events is still with the time that it waited. */
static void find_claims(const struct sharing *sharing, uint32_t node, double claims[CLAIMS])
{
    const struct measured_time *measured = &sharing->measured[node];
    const struct node_time *time = &sharing->nodes[node];
    double gap = fmax(measured->wall - time->seen, 0);
    gap *= gap / (gap + DOUBTFUL_PERIODS * evidence_period_ns(sharing->evidence));
    claims[BY_EVENTS] = fmax(measured->wall - measured->probes - time->given, 0);
    claims[BY_SAMPLES] = time->own_work;
    claims[BY_BLOCKING] = sharing->evidence->has_switches ? measured->blocked : gap;
    claims[BY_PREEMPTION] = sharing->evidence->has_switches ? measured->preempted : gap;
}

static double share_by(const struct function_time *function, const double *claims, enum claim claim)
{
    return function->claims[claim] > 0 ? claims[claim] / function->claims[claim] : 0;
}

static void share_out_waiting(struct sharing *sharing, uint32_t node)
{
    struct function_time *function = &sharing->functions[place_of(sharing, node)];
    double claims[CLAIMS];
    find_claims(sharing, node, claims);
    struct time_split waited = {0, function->kept.blocked * share_by(function, claims, BY_BLOCKING),
                                function->kept.preempted *
                                    share_by(function, claims, BY_PREEMPTION)};
    split_add(&sharing->nodes[node].self, waited, 1);
    sharing->nodes[node].given += split_sum(waited);
}

static void share_out_work(struct sharing *sharing, uint32_t node)
{
    const struct function_time *function = &sharing->functions[place_of(sharing, node)];
    double claims[CLAIMS];
    find_claims(sharing, node, claims);
    double trust = function->claims[BY_SAMPLES] == 0 ? 1
                   : function->claims[BY_EVENTS] == 0
                       ? 0
                       : sharing->times[place_of(sharing, node)].trust;
    sharing->nodes[node].self.cpu +=
        function->kept.cpu * (trust * share_by(function, claims, BY_EVENTS) +
                              (1 - trust) * share_by(function, claims, BY_SAMPLES));
}

static void share_out(struct sharing *sharing, size_t function_count,
                      void (*give)(struct sharing *sharing, uint32_t node))
{
    for (size_t place = 0; place <= function_count; place++)
        memset(sharing->functions[place].claims, 0, sizeof sharing->functions->claims);
    for (uint32_t node = TREE_ROOT + 1; node < sharing->tree->nodes.count; node++) {
        double claims[CLAIMS];
        find_claims(sharing, node, claims);
        for (enum claim claim = 0; claim < CLAIMS; claim++)
            sharing->functions[place_of(sharing, node)].claims[claim] += claims[claim];
    }
    for (uint32_t node = TREE_ROOT + 1; node < sharing->tree->nodes.count; node++)
        give(sharing, node);
}

static void add_up(struct tree *tree, const struct node_time *times)
{
    tree->off_cpu.count = 1;
    vector_each (node, &tree->nodes) {
        node->off_cpu = 0;
        node->total_ns = node->is_kernel ? node->total_ns : 0;
    }
    for (uint32_t i = tree->nodes.count - 1; i != TREE_ROOT; i--) {
        struct tree_node *node = &tree->nodes.items[i], *parent = &tree->nodes.items[node->parent];
        if (!node->is_kernel) {
            struct off_cpu waited = {whole_ns(times[i].self.blocked),
                                     whole_ns(times[i].self.preempted)};
            node->self_ns = whole_ns(times[i].self.cpu) + off_cpu_sum(waited);
            node->total_ns += node->self_ns;
            tree_add_off_cpu(tree, node, waited);
        }
        parent->total_ns += !node->is_kernel || node->parent == TREE_ROOT ? node->total_ns : 0;
    }
}

void tree_estimate(struct tree *tree, size_t function_count, const struct measured_time *measured,
                   const hit_list *hits, const struct evidence *evidence)
{
    auto_free struct node_time *nodes = allocate(tree->nodes.count, sizeof *nodes);
    auto_free struct innermost_time *times = allocate(function_count + 1, sizeof *times);
    auto_free struct function_time *functions = allocate(function_count + 1, sizeof *functions);
    struct sharing sharing = {tree, measured, evidence, nodes, times, functions};
    for (uint32_t node = TREE_ROOT + 1; node < tree->nodes.count; node++)
        add_measured(&times[place_of(&sharing, node)].measured, &measured[node]);
    vector_each (hit, hits)
        sampled_time_add(&times[place_of(&sharing, hit->innermost)].sampled, hit->time);
    innermost_estimate(times, function_count + 1, evidence);

    for (size_t place = 0; place <= function_count; place++)
        functions[place].kept = times[place].best;
    vector_each (hit, hits)
        give_to_leaf(&sharing, hit);
    share_out(&sharing, function_count, share_out_waiting);
    share_out(&sharing, function_count, share_out_work);
    add_up(tree, nodes);
}
