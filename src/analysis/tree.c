#include "analysis/tree.h"

#include "analysis/contents.h"
#include "analysis/cost.h"
#include "analysis/sprint.h"
#include "analysis/tree_estimate.h"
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
#define INLINED_BIT (1U << 30)

struct growing_node {
    uint32_t function, parent;
    uint32_t listed_child, listed_sibling;
    uint64_t calls, self_ticks;
};

/* What few trees need. */
struct rare_sums {
    struct off_cpu off_cpu; /* within its self time */
    uint64_t children;      /* its timed calls with probes, once those may have moved elsewhere */
    uint64_t short_reads;   /* of the clock, by calls that are part of its self time */
    bool has_long_call;
    uint32_t depth;
};

/* Events don't show the counted functions between two timed ones, so a node of theirs belongs where
 * most of its samples put it. */
struct vote {
    uint32_t node, lead;
};

struct builder {
    struct visitor visitor;
    const struct trace *trace;
    struct cost cost;
    const uint32_t *same_as;
    uint64_t least_ns, most_depth;
    uint64_t kernel_samples, kernel_lost;
    uint64_t *untimed_calls;
    bool raw, fills_in_paths;
    struct evidence evidence;
    struct sample_path path;
    hit_list hits;
    VECTOR(struct vote) votes;     /* by node, as far as any has some */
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

/* TREE_ROOT if it is not in the list, whose length is then in `listed`. */
static uint32_t listed_child(const struct builder *builder, uint32_t parent, uint32_t function,
                             size_t *listed)
{
    const struct growing_node *nodes = builder->nodes.items;
    uint32_t at = nodes[parent].listed_child;
    for (*listed = 0; at && nodes[at].function != function; ++*listed)
        at = nodes[at].listed_sibling;
    return at;
}

/* Or else TREE_ROOT. */
static uint32_t known_child(const struct builder *builder, uint32_t parent, uint32_t function)
{
    size_t listed;
    const uint64_t *mapped = map_find(&builder->children, key_of(parent, function));
    return mapped ? *mapped : listed_child(builder, parent, function, &listed);
}

static __attribute__((noinline)) uint32_t find_child(struct builder *builder, uint32_t parent,
                                                     uint32_t function)
{
    size_t listed;
    uint32_t known = listed_child(builder, parent, function, &listed);
    if (known)
        return known;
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
    return vector_at(&builder->rare, node);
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

static void vote(struct builder *builder, uint32_t voter, uint32_t node)
{
    struct vote *vote = vector_at(&builder->votes, voter);
    vote->node = vote->lead ? vote->node : node;
    vote->lead += vote->node == node ? 1 : -1;
}

/* The node where a sample's path ends. `frames` is by depth. */
static uint32_t follow_path(struct builder *builder, const struct frame *frames)
{
    const struct sample_path *path = &builder->path;
    uint32_t node = TREE_ROOT, call = TREE_ROOT, timed_depth = 0;
    uint64_t depth = 0;
    for (size_t i = 0; i < path->steps.count; i++) {
        const struct path_step *step = &path->steps.items[i];
        uint32_t function = builder->same_as ? builder->same_as[step->function] : step->function;
        if (step->depth) {
            bool follows = builder->fills_in_paths && step->depth == timed_depth + 1;
            node = call = follows ? find_child(builder, node, function) : frames[step->depth].mark;
            depth = timed_depth = step->depth;
            if (builder->fills_in_paths)
                vote(builder, frames[step->depth].mark, node);
        } else if (i >= path->timed_end ? depth++ < builder->most_depth
                                        : builder->fills_in_paths && !step->is_inlined) {
            bool has_probes =
                !step->is_inlined &&
                !function_has_flag(builder->trace, step->function, FUNCTION_UNCOUNTED);
            if (!has_probes || !builder->evidence.is_wholly_timed) {
                node = find_child(builder, node, function | (step->is_inlined ? INLINED_BIT : 0));
                continue;
            }
            /* Its call is timed a moment earlier or later, and only events say which paths exist.
             */
            uint32_t known = known_child(builder, call, function);
            if (!known)
                return call;
            node = call = known;
        }
    }
    return node;
}

static void add_hit(struct builder *builder, const struct frame *frame, size_t depth,
                    const struct sample *sample)
{
    evidence_add_sample(&builder->evidence, sample);
    uint32_t leaf = frame->mark;
    if (!(sample->flags & SAMPLE_IN_PROBE)) {
        sample_path_join(&builder->path, builder->trace, sample, OPEN_CALLS(frame, depth));
        leaf = follow_path(builder, frame - depth);
    }
    struct tree_hit *hit = keyed_item(&builder->hits, key_of(frame->mark, leaf),
                                      (struct tree_hit){frame->mark, .leaf = leaf});
    sampled_time_add(&hit->time, sampled_time_of(sample));
}

static void add_sample(struct visitor *visitor, const struct track *track,
                       const struct frame *frame, size_t depth, const struct sample *sample)
{
    (void)track;
    struct builder *builder = (struct builder *)visitor;
    if (sample_has_share(sample)) {
        if (!builder->raw)
            add_hit(builder, frame, depth, sample);
        return;
    }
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
    struct builder *builder = (struct builder *)visitor;
    evidence_add_count(&builder->evidence, count);
    if (count->type == COUNT_CALLS)
        builder->untimed_calls[count->function] += count->amount;
}

/* Moves what events have measured to where samples say it was. A node without any follows its
 * parent. */
static void follow_votes(struct builder *builder)
{
    size_t count = builder->nodes.count;
    vector_resize(&builder->votes, count);
    auto_free struct growing_node *before = allocate(count, sizeof *before);
    auto_free bool *has_events = allocate(count, sizeof *has_events);
    auto_vector VECTOR(struct rare_sums) rare = {0};
    vector_append(&rare, builder->rare.items, builder->rare.count);
    builder->rare.count = 0;
    for (uint32_t i = count - 1; i != TREE_ROOT; i--) {
        struct growing_node *node = &builder->nodes.items[i];
        before[i] = *node;
        has_events[i] |= node->calls || node->self_ticks || builder->votes.items[i].node;
        has_events[node->parent] |= has_events[i];
        node->calls = node->self_ticks = 0;
    }
    struct vote *votes = builder->votes.items;
    for (uint32_t i = TREE_ROOT + 1; i < count; i++) {
        if (!has_events[i])
            continue;
        if (!votes[i].node)
            votes[i].node = find_child(builder, votes[before[i].parent].node, before[i].function);
        builder->nodes.items[votes[i].node].calls += before[i].calls;
        builder->nodes.items[votes[i].node].self_ticks += before[i].self_ticks;
        if (!(before[i].function & KERNEL_BIT) && before[i].calls &&
            function_reads(builder->trace, before[i].function))
            rare_sums_of(builder, votes[before[i].parent].node)->children += before[i].calls;
        if (i < rare.count)
            off_cpu_add(&rare_sums_of(builder, votes[i].node)->off_cpu, rare.items[i].off_cpu);
    }
    vector_each (hit, &builder->hits) {
        uint32_t moved = votes[hit->innermost].node;
        hit->leaf = hit->time.count == 0 && hit->time.waiting == 0 ? moved : hit->leaf;
        hit->innermost = moved;
    }
}

/* Leaves out the paths that had only short calls, and the samples that hit them. */
static void drop_short_paths(struct builder *builder)
{
    size_t count = builder->nodes.count;
    vector_resize(&builder->rare, count);
    /* For each node, its new place or else that of the nearest caller that is kept. */
    auto_free uint32_t *places = allocate(count, sizeof *places);
    auto_free bool *dropped = allocate(count, sizeof *dropped);
    auto_free bool *is_sampled = allocate(count, sizeof *is_sampled);
    vector_each (hit, &builder->hits)
        for (uint32_t at = hit->leaf; at != hit->innermost && at != TREE_ROOT;
             at = builder->nodes.items[at].parent)
            is_sampled[at] = true;
    size_t kept = TREE_ROOT + 1;
    for (uint32_t i = kept; i < count; i++) {
        struct growing_node node = builder->nodes.items[i];
        struct rare_sums rare = builder->rare.items[i];
        dropped[i] = dropped[node.parent] ||
                     !(node.function & KERNEL_BIT || rare.has_long_call || is_sampled[i]);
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
    vector_each (hit, &builder->hits)
        *hit = (struct tree_hit){places[hit->innermost], places[hit->leaf], hit->time};
}

/* In `beneath`, `calls` are those of a node's children and `others` the reads of the clock within
 * it. */
static void add_up_calls(const struct builder *builder, uint32_t place, struct frame_sum *beneath,
                         struct tree_node *node, struct measured_time *measured)
{
    const struct cost *cost = &builder->cost;
    const struct growing_node *grown = &builder->nodes.items[place];
    struct rare_sums rare =
        place < builder->rare.count ? builder->rare.items[place] : (struct rare_sums){0};
    uint64_t short_reads = rare.short_reads;
    struct frame_sum self = sum_with_probes(
        builder->trace, node->function,
        (struct frame_sum){grown->self_ticks, grown->calls,
                           builder->votes.count ? rare.children : beneath[place].calls});
    struct frame_sum total = {self.ticks + beneath[place].ticks, self.calls,
                              beneath[place].others + short_reads};
    unsigned reads = function_reads(builder->trace, node->function);
    beneath[grown->parent].ticks += total.ticks;
    beneath[grown->parent].calls += reads ? grown->calls : 0;
    beneath[grown->parent].others += total.others + reads * grown->calls;

    *measured = (struct measured_time){
        .wall = as_real(self.ticks) * cost->tick_ns,
        .probes = cost_of_own_probes(cost, self) + cost_of_reads(cost, short_reads),
        .stretches = as_real(MAX(grown->calls, self.ticks > 0) + self.others + short_reads),
        .blocked = as_real(rare.off_cpu.blocked) * cost->tick_ns,
        .preempted = as_real(rare.off_cpu.preempted) * cost->tick_ns,
    };
    node->self_ns = whole_ns(measured->wall - measured->probes);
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

void tree_add_off_cpu(struct tree *tree, struct tree_node *node, struct off_cpu ns)
{
    if (!off_cpu_sum(ns) && !node->off_cpu)
        return;
    struct tree_off_cpu *own = own_off_cpu(tree, node);
    own->self_ns = ns;
    off_cpu_add(&own->total_ns, ns);
    struct off_cpu total_ns = own->total_ns;
    node->self_ns = MAX(node->self_ns, off_cpu_sum(ns));
    node->total_ns = MAX(node->total_ns, off_cpu_sum(total_ns));
    off_cpu_add(&own_off_cpu(tree, &tree->nodes.items[node->parent])->total_ns, total_ns);
}

/* By events alone. Children come after their parents, so going backwards finishes each node before
 * its parent. `measured` is by node, or NULL. */
static void add_up(const struct builder *builder, struct tree *tree, struct measured_time *measured)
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
        node->function = grown->function & ~(KERNEL_BIT | INLINED_BIT);
        node->is_inlined = grown->function & INLINED_BIT;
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
        struct measured_time own;
        add_up_calls(builder, i, beneath, node, &own);
        tree_add_off_cpu(tree, node,
                         (struct off_cpu){whole_ns(own.blocked), whole_ns(own.preempted)});
        if (measured)
            measured[i] = own;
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

/* Samples leave such nodes where they were too few to get any time, or had events moved away. */
static void drop_empty_nodes(struct tree *tree, const struct measured_time *measured)
{
    struct tree_node *nodes = tree->nodes.items;
    auto_free uint32_t *places = allocate(tree->nodes.count, sizeof *places);
    for (uint32_t i = tree->nodes.count - 1; i != TREE_ROOT; i--) {
        places[i] |= nodes[i].calls || nodes[i].total_ns || measured[i].wall > 0;
        places[nodes[i].parent] |= places[i];
    }
    uint32_t kept = 0;
    for (uint32_t i = TREE_ROOT; i < tree->nodes.count; i++) {
        if (i != TREE_ROOT && !places[i])
            continue;
        nodes[places[i] = kept++] = nodes[i];
        nodes[places[i]].parent = places[nodes[i].parent];
    }
    tree->nodes.count = kept;
    tree_link(tree);
}

static void finish(struct builder *builder, bool merges, struct tree *tree)
{
    evidence_finish(&builder->evidence, builder->trace);
    tree->is_estimated = builder->evidence.has_sampler && !builder->raw;
    if (builder->votes.count)
        follow_votes(builder);
    if (merges)
        drop_short_paths(builder);
    auto_free struct measured_time *measured =
        tree->is_estimated ? allocate(builder->nodes.count, sizeof *measured) : NULL;
    add_up(builder, tree, measured);
    if (measured) {
        tree_estimate(tree, builder->trace->names.count, measured, &builder->hits,
                      &builder->evidence);
        drop_empty_nodes(tree, measured);
    }
    if (builder->kernel_samples)
        take_samples_from_self_times(tree);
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
        .raw = selection->raw,
        .evidence.is_wholly_timed = trace_is_wholly_timed(trace),
        .fills_in_paths =
            !merges && !selection->raw && trace->samples && !trace_is_wholly_timed(trace),
        .untimed_calls = allocate(trace->names.count, sizeof(uint64_t)),
    };
    vector_push(&builder.nodes, (struct growing_node){.function = NO_FUNCTION});
    struct error *error = walk_trace(trace, selection, &builder.visitor, progress);
    if (!error && builder.visitor.stop)
        error = error_hint(error_new("%s has over %u different call paths, too many for one tree",
                                     trace->path, MOST_NODES),
                           "choose a part of it with --from, --to or --thread");
    *tree =
        (struct tree){.kernel_lost = builder.kernel_lost, .untimed_calls = builder.untimed_calls};
    if (!error)
        finish(&builder, merges, tree);
    map_free(&builder.children);
    sample_path_free(&builder.path);
    keyed_free(&builder.hits);
    vector_free(&builder.votes);
    vector_free(&builder.nodes);
    vector_free(&builder.rare);
    return error;
}

void tree_link(struct tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    vector_each (node, &tree->nodes)
        node->first_child = TREE_ROOT;
    for (uint32_t i = tree->nodes.count - 1; i != TREE_ROOT; i--) {
        nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
        nodes[nodes[i].parent].first_child = i;
    }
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
