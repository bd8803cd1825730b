#include "analysis/block_profile.h"

enum {
    BLOCKS_AT_ONCE = 256,
    INFERRED_PATHS = 100,
};

/* For a frame with blocks of the function. With stepping, those may be of any number of calls that
 * have no frames of their own. */
struct call_state {
    struct block_position position;
    uint32_t node;
    VECTOR(uint32_t) callers; /* the nodes of such calls that wait for a recursive one */
};

struct profiler {
    struct visitor visitor;
    const struct block_graphs *graphs;
    const struct block_graph *graph;
    struct block_profile *profile;
    struct path_counter counter;
    VECTOR(struct call_state) states; /* a frame's mark is 1 + its index */
    VECTOR(uint32_t) free_marks;
};

static void enter(struct visitor *self __attribute__((unused)),
                  const struct track *track __attribute__((unused)), struct frame *frame)
{
    frame->mark = 0;
}

static void forget(struct call_state *state)
{
    vector_free(&state->callers);
    *state = (struct call_state){0};
}

static void leave(struct visitor *self, const struct track *track __attribute__((unused)),
                  const struct frame *frame)
{
    struct profiler *profiler = (struct profiler *)self;
    if (!frame->mark)
        return;
    forget(&profiler->states.items[frame->mark - 1]);
    vector_push(&profiler->free_marks, frame->mark);
}

static void lose_events(struct visitor *self, const struct track *track __attribute__((unused)),
                        uint64_t count __attribute__((unused)))
{
    vector_each (state, &((struct profiler *)self)->states)
        forget(state);
}

static struct call_state *state_of(struct profiler *profiler, struct frame *frame)
{
    if (!frame->mark)
        frame->mark = profiler->free_marks.count ? vector_pop(&profiler->free_marks)
                                                 : profiler->states.count + 1;
    return vector_at(&profiler->states, frame->mark - 1);
}

static bool is_edge(const struct profiler *profiler, uint32_t node, uint32_t to)
{
    if (node == PATH_START)
        return false;
    const struct block_graph *graph = profiler->graph;
    const struct basic_block *from =
        &graph->blocks.items[profiler->counter.nodes.items[node].block];
    uint64_t address = graph->blocks.items[to].address;
    if ((from->choice == CHOICE_ANY && address != graph->origin) ||
        (from->choice == CHOICE_NONE && address == from->address + from->size))
        return true;
    for (uint32_t i = 0; i < from->successor_count; i++)
        if (graph->successors.items[from->first_successor + i] == to)
            return true;
    return false;
}

/* The node that `block` goes on from, where it may follow a return, a call or an exception. */
static uint32_t node_before(const struct profiler *profiler, struct call_state *state,
                            uint32_t block)
{
    if (is_edge(profiler, state->node, block))
        return state->node;
    if (profiler->graph->blocks.items[block].address == profiler->graph->origin) {
        uint32_t after = profiler->counter.nodes.items[state->node].block + 1;
        if (after < profiler->graph->blocks.count && is_edge(profiler, state->node, after))
            vector_push(&state->callers, state->node);
    } else if (state->callers.count && is_edge(profiler, *vector_last(&state->callers), block)) {
        return vector_pop(&state->callers);
    }
    return PATH_START;
}

static void take_blocks(struct profiler *profiler, struct call_state *state,
                        const struct payload *payload)
{
    struct block_reader reader = block_reader_over(profiler->graphs, payload, &state->position);
    uint32_t blocks[BLOCKS_AT_ONCE];
    bool may_leap = reader.form == BLOCKS_RANGES || reader.pending != NO_BLOCK;
    for (size_t count; (count = block_reader_next(&reader, blocks, COUNT_OF(blocks)));) {
        size_t i = 0;
        for (; may_leap && i < count; may_leap = reader.form == BLOCKS_RANGES, i++)
            state->node = path_counter_add(&profiler->counter,
                                           node_before(profiler, state, blocks[i]), &blocks[i], 1);
        state->node = path_counter_add(&profiler->counter, state->node, blocks + i, count - i);
    }
    profiler->profile->has_gaps |= reader.has_gap;
}

/* An outer frame is at the return address of its call. */
static void take_sample(struct visitor *self, const struct track *track, const struct frame *frame,
                        size_t depth, const struct sample *sample)
{
    (void)track, (void)frame, (void)depth;
    const struct profiler *profiler = (struct profiler *)self;
    struct block_profile *profile = profiler->profile;
    const struct sample_frame *inlined = NULL;
    uint64_t ns = sample->ns;
    bool is_beneath = false, is_poll = sample->sampler == SAMPLER_POLL;
    profile->was_polled |= is_poll;
    for (size_t i = sample_is_work(sample) && !is_poll ? sample->depth : 0; i--;) {
        const struct sample_frame *own = &sample->frames[i];
        if (own->is_inlined) {
            inlined = inlined ? inlined : own;
            continue;
        }
        uint64_t address = profiler->graph->origin + own->offset - is_beneath;
        if (own->function == profiler->graph->function && address != UINT64_MAX) {
            struct code_samples *sum = keyed_item(&profile->samples, address,
                                                  (struct code_samples){.inlined = NO_FUNCTION});
            ++*(is_beneath ? &sum->beneath : &sum->own);
            *(is_beneath ? &sum->beneath_ns : &sum->self_ns) += ns;
            sum->inlined = inlined ? inlined->function : sum->inlined;
            ns = 0; /* outer calls of a recursion would count it again */
        }
        inlined = NULL;
        is_beneath = true;
    }
}

static void take_payload(struct visitor *self, const struct track *track __attribute__((unused)),
                         struct frame *frame, const struct payload *payload)
{
    struct profiler *profiler = (struct profiler *)self;
    if (payload->type == PAYLOAD_BLOCKS && payload->number == profiler->graph->function)
        take_blocks(profiler, state_of(profiler, frame), payload);
}

static void add_counts(struct trace *trace, const struct block_graph *graph,
                       struct block_profile *profile)
{
    vector_each (attachment, &trace->described.attachments) {
        if (attachment->type != ATTACHMENT_BLOCK_COUNTS || attachment->function != graph->function)
            continue;
        struct cursor bytes = cursor_over(attachment->bytes, attachment->size);
        for (struct block_count count; block_count_next(&bytes, graph, &count);) {
            if (count.to != NO_BLOCK && count.from == NO_BLOCK)
                profile->runs[count.to] += count.count;
            else if (count.to != NO_BLOCK)
                vector_push(&profile->edges, count);
        }
        trace->damaged |= bytes.failed;
        profile->is_unordered = true;
    }
}

static int by_ends(const void *left, const void *right)
{
    const struct block_count *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

static void merge_edges(const struct block_graph *graph, edge_counts *edges)
{
    vector_each (block, &graph->blocks) {
        for (uint32_t i = 0; i < block->successor_count; i++) {
            uint32_t to = graph->successors.items[block->first_successor + i];
            if (to != NO_BLOCK)
                vector_push(edges, (struct block_count){block - graph->blocks.items, to, 0});
        }
    }
    vector_sort(edges, by_ends);
    size_t kept = 0;
    vector_each (edge, edges) {
        if (kept && by_ends(edge, &edges->items[kept - 1]) == 0)
            edges->items[kept - 1].count += edge->count;
        else
            edges->items[kept++] = *edge;
    }
    edges->count = kept;
}

struct error *block_profile_build(struct trace *trace, const struct selection *selection,
                                  const struct block_graphs *graphs,
                                  const struct block_graph *graph, struct progress *progress,
                                  struct block_profile *profile)
{
    *profile = (struct block_profile){.runs = allocate(graph->blocks.count + 1, sizeof(uint64_t))};
    struct profiler profiler = {.visitor = {enter, leave, .lose_events = lose_events,
                                            .payload = take_payload, .sample = take_sample},
                                .graphs = graphs,
                                .graph = graph,
                                .profile = profile,
                                .counter = path_counter_for(graph)};
    /* Format version 1 has its samples among the events. */
    bool needs_events = !trace->samples || block_graph_of(graphs, graph->function);
    struct error *error = needs_events ? walk_trace(trace, selection, &profiler.visitor, progress)
                                       : walk_samples(trace, selection, &profiler.visitor);
    path_counter_sum(&profiler.counter, profile->runs, &profile->edges);
    add_counts(trace, graph, profile);
    merge_edges(graph, &profile->edges);
    if (profile->is_unordered)
        paths_infer(graph, &profile->edges, INFERRED_PATHS, &profile->paths);
    else
        path_counter_paths(&profiler.counter, &profile->paths);

    path_counter_free(&profiler.counter);
    vector_each (state, &profiler.states)
        forget(state);
    vector_free(&profiler.states);
    vector_free(&profiler.free_marks);
    return error;
}

void block_profile_free(struct block_profile *profile)
{
    free(profile->runs);
    vector_free(&profile->edges);
    paths_free(&profile->paths);
    keyed_free(&profile->samples);
}

const struct block_count *block_profile_edges(const struct block_profile *profile, uint32_t block,
                                              size_t *count)
{
    size_t first = vector_lower_bound(&profile->edges, from, block);
    *count = vector_lower_bound(&profile->edges, from, block + 1) - first;
    return *count ? &profile->edges.items[first] : NULL;
}
