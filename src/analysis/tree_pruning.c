#include "analysis/tree.h"

struct ranked_node {
    uint64_t total_ns;
    uint32_t node;
};

typedef VECTOR(struct ranked_node) ranking;

/* Puts every node after its parent, which is no lighter and is earlier. */
static int heavier_first(const void *left, const void *right)
{
    const struct ranked_node *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->node, b->node);
}

/* Sorts only what can still be among the heaviest, which is soon next to nothing. */
static ranking rank_nodes(const struct tree *tree, size_t most)
{
    ranking ranked = {0};
    uint64_t least_ns = 0;
    for (uint32_t i = TREE_ROOT + 1; i < tree->nodes.count; i++) {
        if (tree->nodes.items[i].total_ns < least_ns)
            continue;
        vector_push(&ranked, (struct ranked_node){tree->nodes.items[i].total_ns, i});
        if (ranked.count / 2 > most) {
            vector_sort(&ranked, heavier_first);
            ranked.count = most;
            least_ns = ranked.items[most].total_ns + 1;
        }
    }
    vector_sort(&ranked, heavier_first);
    ranked.count = MIN(ranked.count, most);
    return ranked;
}

/* Gives the copy in `kept` of `node` a child that sums up those of its children that have none. */
static void merge_dropped_children(struct tree *tree, uint32_t node, const uint32_t *copies,
                                   uint64_t least_ns, struct tree *kept)
{
    const struct tree_node *nodes = tree->nodes.items;
    struct tree_node rest = {.function = NO_FUNCTION, .parent = copies[node]};
    struct tree_off_cpu off_cpu = {0};
    bool any = false;
    for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling) {
        if (copies[child])
            continue;
        any = true;
        rest.calls += nodes[child].is_kernel ? 0 : nodes[child].calls;
        off_cpu_add(&off_cpu.total_ns, tree_off_cpu(tree, &nodes[child])->total_ns);
        rest.self_ns += nodes[child].self_ns;
        rest.total_ns += nodes[child].total_ns;
    }
    rest.total_ns = MIN(rest.total_ns, nodes[node].total_ns);
    rest.self_ns = MIN(rest.self_ns, rest.total_ns);
    if (!any || rest.total_ns < least_ns)
        return;
    rest.off_cpu = tree->off_cpu.count;
    vector_push(&tree->off_cpu, off_cpu);
    vector_push(&kept->nodes, rest);
}

void tree_keep_heaviest(struct tree *tree, size_t most, uint64_t least_merged_ns)
{
    auto_vector ranking ranked = rank_nodes(tree, most);
    auto_free uint32_t *copies = allocate(tree->nodes.count, sizeof *copies);
    struct tree kept = {0};
    vector_push(&kept.nodes, tree->nodes.items[TREE_ROOT]);
    vector_each (rank, &ranked) {
        struct tree_node node = tree->nodes.items[rank->node];
        node.parent = copies[node.parent];
        copies[rank->node] = kept.nodes.count;
        vector_push(&kept.nodes, node);
    }
    merge_dropped_children(tree, TREE_ROOT, copies, least_merged_ns, &kept);
    vector_each (rank, &ranked)
        merge_dropped_children(tree, rank->node, copies, least_merged_ns, &kept);

    tree_link(&kept);
    vector_free(&tree->nodes);
    tree->nodes = kept.nodes;
}
