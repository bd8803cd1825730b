#include "trace/samples.h"

enum {
    /* Some seconds' worth, in which most stacks come again. */
    MOST_SAMPLES = 1 << 16,
    MOST_NODES = 1 << 18,
    /* Five numbers of ten bytes. */
    MOST_ENTRY_BYTES = 50,
};

static uint32_t node_for(struct sample_packer *packer, uint32_t caller, struct sample_frame frame)
{
    uint64_t hash = ((uint64_t)caller << 32 | frame.function) * HASH_SPREAD + frame.offset;
    uint64_t *place = map_insert(&packer->node_places, (hash * 2 + frame.is_inlined) % UINT64_MAX);
    const struct stack_node *node = *place ? &packer->nodes.items[*place - 1] : NULL;
    if (!node || node->caller != caller || node->frame.function != frame.function ||
        node->frame.offset != frame.offset || node->frame.is_inlined != frame.is_inlined) {
        vector_push(&packer->nodes, (struct stack_node){.frame = frame, .caller = caller});
        *place = packer->nodes.count;
    }
    return *place;
}

void sample_packer_add(struct sample_packer *packer, const struct sample *sample)
{
    size_t left_out = sample->depth - MIN(sample->depth, SAMPLE_MOST_FRAMES);
    uint32_t node = 0;
    for (size_t i = left_out; i < sample->depth; i++)
        node = node_for(packer, node, sample->frames[i]);
    buffer_varint(&packer->times, zigzag(sample->tick - packer->previous_tick));
    buffer_varint(&packer->details, sample->thread);
    buffer_varint(&packer->details, sample->sampler);
    buffer_varint(&packer->details, sample->flags & ~(left_out ? SAMPLE_IS_WHOLE : 0));
    buffer_varint(&packer->details, sample->ns);
    buffer_varint(&packer->details, node);
    packer->first_tick = packer->count++ ? MIN(packer->first_tick, sample->tick) : sample->tick;
    packer->last_tick = MAX(packer->last_tick, sample->tick);
    packer->previous_tick = sample->tick;
}

bool sample_packer_is_full(const struct sample_packer *packer)
{
    return packer->count >= MOST_SAMPLES || packer->nodes.count + SAMPLE_MOST_FRAMES > MOST_NODES;
}

struct packed_block samples_pack(struct sample_packer *packer, struct column_packer *columns)
{
    struct packed_block packed = {.type = RECORD_SAMPLES,
                                  .first_tick = packer->first_tick,
                                  .last_tick = packer->last_tick,
                                  .calls = packer->count};
    auto_vector buffer tree = {0};
    vector_each (node, &packer->nodes) {
        buffer_varint(&tree, node->caller ? node + 1 - packer->nodes.items - node->caller : 0);
        buffer_varint(&tree, (uint64_t)node->frame.function * 2 + node->frame.is_inlined);
        buffer_varint(&tree, node->frame.offset);
    }
    column_write(columns, &packed.columns, tree.items, tree.count, PACK_REPEATS);
    column_write(columns, &packed.columns, packer->times.items, packer->times.count, PACK_REPEATS);
    column_write(columns, &packed.columns, packer->details.items, packer->details.count,
                 PACK_REPEATS);
    sample_packer_free(packer);
    return packed;
}

void sample_packer_free(struct sample_packer *packer)
{
    vector_free(&packer->nodes);
    map_free(&packer->node_places);
    vector_free(&packer->times);
    vector_free(&packer->details);
    *packer = (struct sample_packer){0};
}

static bool decode_nodes(struct cursor in, struct decoded_samples *decoded)
{
    while (cursor_left(&in)) {
        uint64_t back = cursor_varint(&in), function = cursor_varint(&in);
        if (back > decoded->nodes.count || decoded->nodes.count == MOST_NODES)
            return false;
        struct stack_node node = {{MIN(function / 2, UINT32_MAX), cursor_varint(&in), function % 2},
                                  .caller = back ? decoded->nodes.count + 1 - back : 0};
        node.depth = back ? decoded->nodes.items[node.caller - 1].depth + 1 : 1;
        if (node.depth > SAMPLE_MOST_FRAMES)
            return false;
        vector_push(&decoded->nodes, node);
    }
    return !in.failed;
}

static bool decode_entries(struct cursor times, struct cursor in, struct decoded_samples *decoded)
{
    struct stored_sample sample = {0};
    while (cursor_left(&times)) {
        sample.tick += unzigzag(cursor_varint(&times));
        sample.thread = cursor_varint(&in);
        sample.sampler = cursor_varint(&in);
        sample.flags = cursor_varint(&in);
        sample.ns = cursor_varint(&in);
        sample.node = cursor_varint(&in);
        if (sample.node > decoded->nodes.count || decoded->samples.count == MOST_SAMPLES)
            return false;
        vector_push(&decoded->samples, sample);
    }
    return !times.failed && !in.failed;
}

bool samples_decode(ZSTD_DCtx *unpacker, struct cursor payload, struct decoded_samples *decoded)
{
    auto_vector buffer tree = {0};
    auto_vector buffer times = {0};
    auto_vector buffer details = {0};
    decoded->nodes.count = decoded->samples.count = 0;
    block_summary_read(&payload);
    return column_read(unpacker, &payload, (size_t)MOST_NODES * MOST_ENTRY_BYTES, &tree) &&
           column_read(unpacker, &payload, (size_t)MOST_SAMPLES * MOST_ENTRY_BYTES, &times) &&
           column_read(unpacker, &payload, (size_t)MOST_SAMPLES * MOST_ENTRY_BYTES, &details) &&
           decode_nodes(cursor_over(tree.items, tree.count), decoded) &&
           decode_entries(cursor_over(times.items, times.count),
                          cursor_over(details.items, details.count), decoded);
}

struct sample samples_expand(const struct decoded_samples *decoded,
                             const struct stored_sample *stored, sample_stack *stack)
{
    vector_resize(stack, stored->node ? decoded->nodes.items[stored->node - 1].depth : 0);
    for (uint32_t place = stored->node; place;) {
        const struct stack_node *node = &decoded->nodes.items[place - 1];
        stack->items[node->depth - 1] = node->frame;
        place = node->caller;
    }
    return (struct sample){stored->thread, stored->sampler, stored->flags, stored->tick,
                           stored->ns,     stack->items,    stack->count};
}

void decoded_samples_free(struct decoded_samples *decoded)
{
    vector_free(&decoded->nodes);
    vector_free(&decoded->samples);
}
