#include "analysis/tree.h"

#include "analysis/cost.h"
#include "analysis/sprint.h"
#include "analysis/wording.h"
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

/* In a growing node's `function`. Such a node counts samples and their nanoseconds. */
#define KERNEL_BIT (1U << 31)

struct growing_node {
    uint32_t function, parent;
    uint32_t listed_child, listed_sibling;
    uint64_t calls, self_ticks;
};

/* What few trees need. */
struct rare_sums {
    struct off_cpu off_cpu; /* within its self time */
    uint64_t short_reads;   /* of the clock, by calls that are part of its self time */
    bool has_long_call;
    uint32_t depth;
};

struct builder {
    struct visitor visitor;
    const struct trace *trace;
    struct cost cost;
    const uint32_t *same_as;
    uint64_t least_ns, most_depth;
    uint64_t kernel_samples, kernel_lost;
    uint64_t *untimed_calls;
    VECTOR(struct rare_sums) rare; /* by node, as far as any has some */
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
    node->self_ticks += frame->ticks - frame->child_ticks;
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, enter, leave);
}

static struct rare_sums *rare_sums_of(struct builder *builder, uint32_t node)
{
    if (node >= builder->rare.count)
        vector_resize(&builder->rare, node + 1);
    return &builder->rare.items[node];
}

static void enter_with_depth(struct visitor *visitor, const struct track *track,
                             struct frame *frame)
{
    struct builder *builder = (struct builder *)visitor;
    enter(visitor, track, frame);
    uint32_t depth = rare_sums_of(builder, frame[-1].mark)->depth + 1;
    rare_sums_of(builder, frame->mark)->depth = depth;
}

/* A long call takes all that happened in it from its caller, which is long too. One that is
 * too deep counts as short. */
static void leave_if_long(struct visitor *visitor, const struct track *track,
                          const struct frame *frame)
{
    (void)track;
    struct builder *builder = (struct builder *)visitor;
    if (cost_ticks_ns(&builder->cost, frame->ticks) < builder->least_ns ||
        rare_sums_of(builder, frame->mark)->depth > builder->most_depth)
        return;
    builder->nodes.items[frame->mark].calls += frame->is_call;
    builder->nodes.items[frame->mark].self_ticks += frame->ticks;
    builder->nodes.items[frame[-1].mark].self_ticks -= frame->ticks;
    rare_sums_of(builder, frame->mark)->has_long_call = true;
    rare_sums_of(builder, frame->mark)->short_reads += frame->reads_within;
    rare_sums_of(builder, frame[-1].mark)->short_reads -= frame->reads_within + frame->reads;
}

static void add_absence(struct visitor *visitor, const struct track *track,
                        const struct frame *frame, const struct absence *absence)
{
    (void)track;
    off_cpu_add(&rare_sums_of((struct builder *)visitor, frame->mark)->off_cpu, absence->ticks);
}

static void add_payload(struct visitor *visitor, const struct track *track, struct frame *frame,
                        const struct payload *payload)
{
    (void)track, (void)frame;
    struct builder *builder = (struct builder *)visitor;
    if (payload->type == PAYLOAD_KERNEL_LOST)
        builder->kernel_lost += payload->number;
}

static void add_sample(struct visitor *visitor, const struct track *track,
                       const struct frame *frame, size_t depth, const struct sample *sample)
{
    (void)track, (void)depth;
    struct builder *builder = (struct builder *)visitor;
    if (sample_has_share(sample))
        return;
    builder->kernel_samples++;
    uint32_t node = frame->mark;
    for (size_t i = 0; i < sample->depth; i++) {
        uint32_t function = sample->frames[i].function;
        node = find_child(builder, node,
                          (builder->same_as ? builder->same_as[function] : function) | KERNEL_BIT);
        builder->nodes.items[node].calls++;
    }
    builder->nodes.items[node].self_ticks += sample->ns;
}

static void add_count(struct visitor *visitor, const struct count *count)
{
    if (count->type == COUNT_CALLS)
        ((struct builder *)visitor)->untimed_calls[count->function] += count->amount;
}

/* Leaves out the paths that had only short calls, and the samples that hit them. */
static void drop_short_paths(struct builder *builder)
{
    size_t count = builder->nodes.count;
    vector_resize(&builder->rare, count);
    /* For each node, its new place or else that of the nearest caller that is kept. */
    auto_free uint32_t *places = allocate(count, sizeof *places);
    auto_free bool *dropped = allocate(count, sizeof *dropped);
    size_t kept = TREE_ROOT + 1;
    for (uint32_t i = kept; i < count; i++) {
        struct growing_node node = builder->nodes.items[i];
        struct rare_sums rare = builder->rare.items[i];
        dropped[i] = dropped[node.parent] || !(node.function & KERNEL_BIT || rare.has_long_call);
        node.parent = places[node.parent];
        places[i] = dropped[i] ? node.parent : kept;
        if (dropped[i]) {
            off_cpu_add(&builder->rare.items[node.parent].off_cpu, rare.off_cpu);
        } else {
            builder->nodes.items[kept] = node;
            builder->rare.items[kept++] = rare;
        }
    }
    builder->nodes.count = builder->rare.count = kept;
}

/* In `beneath`, `calls` are those of a node's children and `others` the reads of the clock within
 * it. */
static void add_up_calls(const struct builder *builder, uint32_t place, struct frame_sum *beneath,
                         struct tree_node *node)
{
    const struct cost *cost = &builder->cost;
    const struct growing_node *grown = &builder->nodes.items[place];
    uint64_t short_reads = place < builder->rare.count ? builder->rare.items[place].short_reads : 0;
    struct frame_sum self =
        sum_with_probes(builder->trace, grown->function,
                        (struct frame_sum){grown->self_ticks, grown->calls, beneath[place].calls});
    struct frame_sum total = {self.ticks + beneath[place].ticks, self.calls,
                              beneath[place].others + short_reads};
    unsigned reads = function_reads(builder->trace, grown->function);
    beneath[grown->parent].ticks += total.ticks;
    beneath[grown->parent].calls += reads ? grown->calls : 0;
    beneath[grown->parent].others += total.others + reads * grown->calls;

    node->self_ns = whole_ns(cost_self_ns(cost, self) - cost_of_reads(cost, short_reads));
    uint64_t total_ns = whole_ns(cost_total_ns(cost, total));
    node->total_ns = MAX(total_ns, MAX(node->self_ns, node->total_ns));
}

static struct tree_off_cpu *own_off_cpu(struct tree *tree, struct tree_node *node)
{
    if (!node->off_cpu) {
        node->off_cpu = tree->off_cpu.count;
        vector_push(&tree->off_cpu, (struct tree_off_cpu){0});
    }
    return &tree->off_cpu.items[node->off_cpu];
}

static void add_up_off_cpu(const struct builder *builder, struct tree *tree, uint32_t place)
{
    struct tree_node *node = &tree->nodes.items[place];
    if (place < builder->rare.count && off_cpu_sum(builder->rare.items[place].off_cpu)) {
        struct tree_off_cpu *own = own_off_cpu(tree, node);
        own->self_ns = cost_off_cpu_ns(&builder->cost, builder->rare.items[place].off_cpu);
        off_cpu_add(&own->total_ns, own->self_ns);
    }
    if (!node->off_cpu)
        return;
    struct tree_off_cpu time = *tree_off_cpu(tree, node);
    node->self_ns = MAX(node->self_ns, off_cpu_sum(time.self_ns));
    node->total_ns = MAX(node->total_ns, off_cpu_sum(time.total_ns));
    off_cpu_add(&own_off_cpu(tree, &tree->nodes.items[node->parent])->total_ns, time.total_ns);
}

/* Children come after their parents, so going backwards finishes each node before its parent. */
static void add_up(const struct builder *builder, struct tree *tree)
{
    size_t count = builder->nodes.count;
    auto_free struct frame_sum *beneath = allocate(count, sizeof *beneath);
    vector_resize(&tree->nodes, count);
    vector_resize(&tree->off_cpu, 1);
    struct tree_node *root = &tree->nodes.items[TREE_ROOT];
    root->function = NO_FUNCTION;
    for (uint32_t i = count - 1; i != TREE_ROOT; i--) {
        const struct growing_node *grown = &builder->nodes.items[i];
        struct tree_node *node = &tree->nodes.items[i];
        struct tree_node *parent = &tree->nodes.items[grown->parent];
        node->function = grown->function & ~KERNEL_BIT;
        node->is_kernel = grown->function & KERNEL_BIT;
        node->parent = grown->parent;
        node->calls = grown->calls;
        node->next_sibling = parent->first_child;
        parent->first_child = i;
        if (node->is_kernel) {
            node->self_ns = grown->self_ticks;
            node->total_ns += node->self_ns;
            if (parent == root || builder->nodes.items[node->parent].function & KERNEL_BIT)
                parent->total_ns += node->total_ns;
            continue;
        }
        add_up_calls(builder, i, beneath, node);
        add_up_off_cpu(builder, tree, i);
        root->calls += node->calls;
        parent->total_ns = parent == root ? parent->total_ns + node->total_ns
                                          : MAX(parent->total_ns, node->total_ns);
    }
}

/* A sample stands for a whole period, and may hit a path that ran for less. What was measured is
 * the better figure. */
static void take_samples_from_self_times(struct tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    auto_free double *scales = allocate(tree->nodes.count, sizeof *scales);
    scales[TREE_ROOT] = 1;
    for (uint32_t i = TREE_ROOT + 1; i < tree->nodes.count; i++) {
        struct tree_node *node = &nodes[i];
        if (node->is_kernel) {
            scales[i] = scales[node->parent];
            node->self_ns = whole_ns(as_real(node->self_ns) * scales[i]);
            node->total_ns =
                MIN(whole_ns(as_real(node->total_ns) * scales[i]), nodes[node->parent].total_ns);
            continue;
        }
        uint64_t sampled_ns = 0;
        for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling)
            sampled_ns += nodes[child].is_kernel ? nodes[child].total_ns : 0;
        uint64_t running_ns = node->self_ns - off_cpu_sum(tree_off_cpu(tree, node)->self_ns);
        scales[i] = sampled_ns > running_ns ? as_real(running_ns) / as_real(sampled_ns) : 1;
        node->self_ns -= MIN(sampled_ns, running_ns);
    }
}

struct error *tree_build(struct trace *trace, const struct selection *selection,
                         const struct tree_options *options, struct progress *progress,
                         struct tree *tree)
{
    auto_free struct recent_node *recent = allocate(1U << RECENT_BITS, sizeof *recent);
    struct tree_options chosen = options ? *options : (struct tree_options){0};
    bool merges = chosen.least_ns || chosen.most_depth;
    struct builder builder = {
        .visitor = {.enter = merges ? enter_with_depth : enter,
                    .leave = merges ? leave_if_long : leave,
                    .sprint = merges ? NULL : sprint,
                    .payload = add_payload,
                    .sample = add_sample,
                    .count = add_count,
                    .absence = add_absence},
        .trace = trace,
        .cost = cost_of_trace(trace, selection->raw),
        .same_as = chosen.same_as,
        .least_ns = chosen.least_ns,
        .most_depth = chosen.most_depth ? chosen.most_depth : UINT64_MAX,
        .recent = recent,
        .untimed_calls = allocate(trace->names.count, sizeof(uint64_t)),
    };
    vector_push(&builder.nodes, (struct growing_node){.function = NO_FUNCTION});
    struct error *error = walk_trace(trace, selection, &builder.visitor, progress);
    map_free(&builder.children);
    if (!error && builder.visitor.stop)
        error = error_hint(error_new("%s has over %u different call paths, too many for one tree",
                                     trace->path, MOST_NODES),
                           "choose a part of it with --from, --to or --thread");
    *tree =
        (struct tree){.kernel_lost = builder.kernel_lost, .untimed_calls = builder.untimed_calls};
    if (!error && merges)
        drop_short_paths(&builder);
    if (!error)
        add_up(&builder, tree);
    if (!error && builder.kernel_samples)
        take_samples_from_self_times(tree);
    vector_free(&builder.nodes);
    vector_free(&builder.rare);
    return error;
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
    vector_free(&tree->off_cpu);
    free(tree->untimed_calls);
}
