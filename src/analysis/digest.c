/* Lowers the share of the call that earns a line for as long as all lines fit. */
#include "analysis/digest.h"

/* Below this share of the call, a branch is less worth a line than a level on the way down is. */
#define MINOR_SHARE 0.02
/* The typical call is only there for comparison. */
#define TYPICAL_WEIGHT 0.05
/* Each try asks this much more of a line than the one before. */
#define SHARE_GROWTH 1.25
#define LEAST_SHARE 1e-4

struct digester {
    const struct anatomy_node *nodes;
    double least_share;
    bool skips_levels;
    size_t most_lines;
    digest lines;
};

typedef VECTOR(const struct anatomy_node *) node_list;

static double share_of(const struct digester *digester, const struct anatomy_node *node)
{
    const struct anatomy_sums *whole = digester->nodes[ANATOMY_ROOT].sums;
    double slowest = node->sums[SUBJECT_SLOWEST].total_ns / MAX(whole[SUBJECT_SLOWEST].total_ns, 1);
    double typical = node->sums[SUBJECT_TYPICAL].total_ns / MAX(whole[SUBJECT_TYPICAL].total_ns, 1);
    return MIN(MAX(MAX(slowest, typical * TYPICAL_WEIGHT), 0), 1);
}

static int slower_first(const void *left, const void *right)
{
    const struct anatomy_node *a = *(const struct anatomy_node *const *)left;
    const struct anatomy_node *b = *(const struct anatomy_node *const *)right;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        int order =
            COMPARE(whole_ns(b->sums[subject].total_ns), whole_ns(a->sums[subject].total_ns));
        if (order)
            return order;
    }
    return COMPARE(a, b);
}

/* Puts the children that earn a line in `shown`, and sums up the rest. */
static struct digest_line split_children(const struct digester *digester,
                                         const struct anatomy_node *node, node_list *shown)
{
    struct digest_line others = {.kind = DIGEST_OTHERS};
    shown->count = 0;
    if (!node->sums[SUBJECT_SLOWEST].calls)
        return others;
    for (uint32_t at = node->first_child; at; at = digester->nodes[at].next_sibling) {
        const struct anatomy_node *child = &digester->nodes[at];
        if (share_of(digester, child) >= digester->least_share) {
            vector_push(shown, child);
        } else if (!child->is_sampled) {
            others.count++;
            for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
                struct anatomy_sums *sums = &others.node.sums[subject];
                sums->calls += child->sums[subject].calls;
                sums->total_ns += child->sums[subject].total_ns;
                sums->self_ns += child->sums[subject].self_ns;
                off_cpu_add(&sums->off_cpu, child->sums[subject].off_cpu);
            }
        }
    }
    return others;
}

/* The one child that has all but a small share of the node's time, or NULL. */
static const struct anatomy_node *heir_of(const struct digester *digester,
                                          const struct anatomy_node *node, node_list *scratch)
{
    split_children(digester, node, scratch);
    if (scratch->count != 1)
        return NULL;
    double kept = share_of(digester, node) - share_of(digester, scratch->items[0]);
    return kept < digester->least_share ? scratch->items[0] : NULL;
}

/* Adds a line for the levels from `node` down that only pass time on. Returns the next to show. */
static const struct anatomy_node *skip_levels(struct digester *digester,
                                              const struct anatomy_node *node, uint32_t *depth)
{
    auto_vector node_list scratch = {0};
    const struct anatomy_node *below = node;
    uint64_t levels = 0;
    for (const struct anatomy_node *heir; (heir = heir_of(digester, below, &scratch)); levels++)
        below = heir;
    if (levels < 2)
        return node;
    vector_push(&digester->lines, (struct digest_line){DIGEST_LEVELS, (*depth)++, levels, *node});
    return below;
}

/* False once there are too many lines, which also bounds the recursion. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool add_lines(struct digester *digester, const struct anatomy_node *node, uint32_t depth)
{
    if (digester->skips_levels && depth > 1)
        node = skip_levels(digester, node, &depth);
    vector_push(&digester->lines, (struct digest_line){DIGEST_NODE, depth, .node = *node});
    auto_vector node_list shown = {0};
    struct digest_line others = split_children(digester, node, &shown);
    if (digester->lines.count + shown.count > digester->most_lines)
        return false;
    vector_sort(&shown, slower_first);
    vector_each (child, &shown)
        if (!add_lines(digester, *child, depth + 1))
            return false;
    others.depth = depth + 1;
    if (others.count && (shown.count || !depth) &&
        share_of(digester, &others.node) >= digester->least_share)
        vector_push(&digester->lines, others);
    return digester->lines.count <= digester->most_lines;
}

static bool fits(struct digester *digester, double least_share, bool skips_levels)
{
    digester->least_share = least_share;
    digester->skips_levels = skips_levels;
    digester->lines.count = 0;
    return add_lines(digester, &digester->nodes[ANATOMY_ROOT], 0);
}

digest digest_anatomy(const struct anatomy *anatomy, size_t most_lines)
{
    struct digester digester = {.nodes = anatomy->nodes.items, .most_lines = most_lines};
    /* It ends, since above a share of 1 there is only the root. */
    double share = 0;
    while (!fits(&digester, share, false) &&
           !(share >= MINOR_SHARE && fits(&digester, share, true)))
        share = MAX(share * SHARE_GROWTH, LEAST_SHARE);
    return digester.lines;
}
