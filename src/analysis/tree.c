#include "analysis/tree.h"

#include "analysis/cost.h"
#include "analysis/sprint.h"
#include "base/map.h"

/* About 3 GB while building. A compiler that runs for a second has a few million paths. */
#define MOST_NODES (1U << 25)

/* A direct-mapped cache of 256 kB in front of the search: one load for a hot path. */
#define RECENT_BITS 14

struct recent_node {
    uint64_t key_plus_one;
    uint32_t node;
};

/* A node's first children are in a list, and only the rest in the map. Nodes that were made
 * together lie together, so a short search of them misses the cache less than one look in a large
 * map does. */
#define MOST_LISTED_CHILDREN 6

struct growing_node {
    uint32_t function, parent;
    uint32_t listed_child, listed_sibling;
    uint64_t calls, self_steps;
};

struct builder {
    struct visitor visitor;
    const uint32_t *same_as;
    VECTOR(struct growing_node) nodes;
    struct map children;        /* from parent and function to the node */
    struct recent_node *recent; /* by a hash of the same */
};

static uint64_t key_of(uint32_t parent, uint32_t function)
{
    return (uint64_t)parent << 32 | function;
}

static uint32_t add_node(struct builder *builder, uint32_t parent, uint32_t function)
{
    vector_push(&builder->nodes, (struct growing_node){.function = function, .parent = parent});
    builder->visitor.stop = builder->nodes.count > MOST_NODES;
    return builder->nodes.count - 1;
}

static __attribute__((noinline)) uint32_t find_child(struct builder *builder, uint32_t parent,
                                                     uint32_t function)
{
    const struct growing_node *nodes = builder->nodes.items;
    size_t listed = 0;
    for (uint32_t at = nodes[parent].listed_child; at; at = nodes[at].listed_sibling, listed++)
        if (nodes[at].function == function)
            return at;
    if (listed == MOST_LISTED_CHILDREN) {
        uint64_t *mapped = map_insert(&builder->children, key_of(parent, function));
        if (!*mapped)
            *mapped = add_node(builder, parent, function);
        return *mapped;
    }
    uint32_t child = add_node(builder, parent, function);
    builder->nodes.items[child].listed_sibling = builder->nodes.items[parent].listed_child;
    return builder->nodes.items[parent].listed_child = child;
}

static inline void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    (void)track;
    struct builder *builder = (struct builder *)visitor;
    uint32_t function = builder->same_as ? builder->same_as[frame->function] : frame->function;
    uint32_t parent = frame[-1].mark;
    uint64_t key_plus_one = key_of(parent, function) + 1;
    struct recent_node *recent = &builder->recent[key_plus_one * HASH_SPREAD >> (64 - RECENT_BITS)];
    if (unlikely(recent->key_plus_one != key_plus_one))
        *recent = (struct recent_node){key_plus_one, find_child(builder, parent, function)};
    frame->mark = recent->node;
}

static inline void leave(struct visitor *visitor, const struct track *track,
                         const struct frame *frame)
{
    (void)track;
    struct growing_node *node = &((struct builder *)visitor)->nodes.items[frame->mark];
    node->calls += frame->is_call;
    node->self_steps += frame->steps - frame->child_steps;
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, enter, leave);
}

/* Children come after their parents, so going backwards finishes each node before its parent. */
static void add_up(const struct builder *builder, const struct cost *cost, struct tree *tree)
{
    size_t count = builder->nodes.count;
    auto_free struct frame_sum *beneath = allocate(count, sizeof *beneath);
    vector_resize(&tree->nodes, count);
    for (uint32_t i = count - 1; i != TREE_ROOT; i--) {
        const struct growing_node *grown = &builder->nodes.items[i];
        struct tree_node *node = &tree->nodes.items[i];
        struct tree_node *parent = &tree->nodes.items[grown->parent];
        /* In `beneath`, `calls` are those of the children and `others` of all descendants. */
        struct frame_sum self = {grown->self_steps, grown->calls, beneath[i].calls};
        struct frame_sum total = {self.steps + beneath[i].steps, self.calls, beneath[i].others};
        beneath[grown->parent].steps += total.steps;
        beneath[grown->parent].calls += total.calls;
        beneath[grown->parent].others += total.calls + total.others;

        node->function = grown->function;
        node->parent = grown->parent;
        node->calls = grown->calls;
        node->self_ns = whole_ns(cost_self_ns(cost, self));
        uint64_t total_ns = whole_ns(cost_total_ns(cost, total));
        node->total_ns = MAX(total_ns, MAX(node->self_ns, node->total_ns));
        node->next_sibling = parent->first_child;
        parent->first_child = i;
        parent->total_ns = node->parent == TREE_ROOT ? parent->total_ns + node->total_ns
                                                     : MAX(parent->total_ns, node->total_ns);
    }
    tree->nodes.items[TREE_ROOT].function = NO_FUNCTION;
    tree->nodes.items[TREE_ROOT].calls = beneath[TREE_ROOT].others;
}

struct error *tree_build(struct trace *trace, const struct selection *selection,
                         const uint32_t *same_as, struct progress *progress, struct tree *tree)
{
    auto_free struct recent_node *recent = allocate(1U << RECENT_BITS, sizeof *recent);
    struct builder builder = {
        .visitor = {.enter = enter, .leave = leave, .sprint = sprint},
        .same_as = same_as,
        .recent = recent,
    };
    vector_push(&builder.nodes, (struct growing_node){.function = NO_FUNCTION});
    struct error *error = walk_trace(trace, selection, &builder.visitor, progress);
    map_free(&builder.children);
    if (!error && builder.visitor.stop)
        error = error_hint(error_new("%s has over %u different call paths, too many for one tree",
                                     trace->path, MOST_NODES),
                           "choose a part of it with --from, --to or --thread");
    *tree = (struct tree){0};
    struct cost cost = cost_of_trace(trace, selection->raw);
    if (!error)
        add_up(&builder, &cost, tree);
    vector_free(&builder.nodes);
    return error;
}

struct ranked_node {
    uint64_t total_ns;
    uint32_t node;
};

typedef VECTOR(struct ranked_node) ranking;

/* Puts every node after its parent, which is no lighter and is earlier. */
static int heavier_first(const void *left, const void *right)
{
    const struct ranked_node *a = left, *b = right;
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
                                      : COMPARE(a->node, b->node);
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
static void merge_dropped_children(const struct tree *tree, uint32_t node, const uint32_t *copies,
                                   uint64_t least_ns, struct tree *kept)
{
    const struct tree_node *nodes = tree->nodes.items;
    struct tree_node rest = {.function = NO_FUNCTION, .parent = copies[node]};
    bool any = false;
    for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling) {
        if (copies[child])
            continue;
        any = true;
        rest.calls += nodes[child].calls;
        rest.self_ns += nodes[child].self_ns;
        rest.total_ns += nodes[child].total_ns;
    }
    rest.total_ns = MIN(rest.total_ns, nodes[node].total_ns);
    rest.self_ns = MIN(rest.self_ns, rest.total_ns);
    if (any && rest.total_ns >= least_ns)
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

    struct tree_node *nodes = kept.nodes.items;
    vector_each (node, &kept.nodes)
        node->first_child = TREE_ROOT;
    for (uint32_t i = kept.nodes.count - 1; i != TREE_ROOT; i--) {
        nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
        nodes[nodes[i].parent].first_child = i;
    }
    tree_free(tree);
    *tree = kept;
}

uint32_t tree_next(const struct tree *tree, uint32_t node, size_t *depth)
{
    const struct tree_node *nodes = tree->nodes.items;
    if (nodes[node].first_child) {
        ++*depth;
        return nodes[node].first_child;
    }
    for (; node != TREE_ROOT && !nodes[node].next_sibling; node = nodes[node].parent)
        --*depth;
    return nodes[node].next_sibling;
}

void tree_free(struct tree *tree)
{
    vector_free(&tree->nodes);
}
