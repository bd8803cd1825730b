#include "trace/basic_blocks.h"

#include "trace/descriptions.h"

#define FORM_BITS 2
#define CHOICE_BITS 2

void block_graph_free(struct block_graph *graph)
{
    vector_free(&graph->blocks);
    vector_free(&graph->successors);
    free(take(graph->shortcuts));
}

uint32_t block_graph_find(const struct block_graph *graph, uint64_t address)
{
    size_t after = vector_lower_bound(&graph->blocks, address, address + 1);
    if (!after)
        return NO_BLOCK;
    const struct basic_block *block = &graph->blocks.items[after - 1];
    return address - block->address < block->size ? after - 1 : NO_BLOCK;
}

/* Stored plus one, so that NO_BLOCK is 0. */
static void write_index(buffer *bytes, uint32_t block)
{
    buffer_varint(bytes, (uint32_t)(block + 1));
}

static uint32_t read_index(struct cursor *in, size_t block_count)
{
    uint64_t stored = cursor_varint(in);
    if (stored <= block_count)
        return stored - 1;
    cursor_fail(in);
    return NO_BLOCK;
}

void block_graph_write(buffer *bytes, const struct block_graph *graph)
{
    uint64_t address = 0;
    buffer_varint(bytes, graph->blocks.count);
    vector_each (block, &graph->blocks) {
        buffer_varint(bytes, block->address - address);
        buffer_varint(bytes, block->size);
        buffer_varint(bytes, (uint64_t)block->successor_count << CHOICE_BITS | block->choice);
        for (uint32_t i = 0; i < block->successor_count; i++)
            write_index(bytes, graph->successors.items[block->first_successor + i]);
        address = block->address;
    }
}

/* The block that follows without an outcome, or NO_BLOCK. */
static inline uint32_t certain_successor(const struct block_graph *graph, uint32_t index)
{
    const struct basic_block *block = &graph->blocks.items[index];
    return block->choice == CHOICE_NONE && block->successor_count
               ? graph->successors.items[block->first_successor]
               : NO_BLOCK;
}

/* A reader would go round such a cycle for ever. */
static bool has_certain_cycle(const struct block_graph *graph)
{
    auto_free uint32_t *reached_from = allocate(graph->blocks.count + 1, sizeof *reached_from);
    for (uint32_t first = 0; first < graph->blocks.count; first++) {
        uint32_t at = first;
        for (; at != NO_BLOCK && !reached_from[at]; at = certain_successor(graph, at))
            reached_from[at] = first + 1;
        if (at != NO_BLOCK && reached_from[at] == first + 1)
            return true;
    }
    return false;
}

static bool read_graph(struct cursor in, struct block_graph *graph)
{
    uint64_t count = cursor_varint(&in), address = 0;
    while (graph->blocks.count < count && !in.failed) {
        uint64_t distance = cursor_varint(&in), size = cursor_varint(&in);
        uint64_t exits = cursor_varint(&in), choice = exits & ((1 << CHOICE_BITS) - 1), end;
        if (__builtin_add_overflow(address, distance, &address) ||
            __builtin_add_overflow(address, size, &end) || (!distance && graph->blocks.count) ||
            !size || size > UINT32_MAX || choice > CHOICE_ANY ||
            exits >> CHOICE_BITS > cursor_left(&in))
            return false;
        struct basic_block block = {address, size, choice, graph->successors.count,
                                    exits >> CHOICE_BITS};
        for (uint32_t i = 0; i < block.successor_count; i++)
            vector_push(&graph->successors, read_index(&in, count));
        vector_push(&graph->blocks, block);
    }
    return !in.failed && !has_certain_cycle(graph);
}

static void add_shortcuts(struct block_graph *graph)
{
    graph->shortcuts = allocate(graph->blocks.count + 1, sizeof *graph->shortcuts);
    vector_each (block, &graph->blocks) {
        uint32_t ways = block->choice == CHOICE_LISTED ? block->successor_count : 0;
        for (uint32_t bit = 0; bit < 2; bit++) {
            uint32_t next = ways <= 2 && bit < ways
                                ? graph->successors.items[block->first_successor + bit]
                                : NO_BLOCK;
            bool is_all = next != NO_BLOCK && certain_successor(graph, next) == NO_BLOCK;
            graph->shortcuts[block - graph->blocks.items][bit] = is_all ? next : NO_BLOCK;
        }
    }
}

bool block_graphs_load(struct block_graphs *graphs, const struct descriptions *described)
{
    bool is_sound = true;
    vector_each (attachment, &described->attachments) {
        if (attachment->type != ATTACHMENT_BLOCK_GRAPH)
            continue;
        struct block_graph graph = {.function = attachment->function,
                                    .method = MIN(attachment->number, UINT32_MAX)};
        if (graph.function >= described->functions.count ||
            !read_graph(cursor_over(attachment->bytes, attachment->size), &graph)) {
            block_graph_free(&graph);
            is_sound = false;
            continue;
        }
        graph.origin = described->functions.items[graph.function].address;
        add_shortcuts(&graph);
        struct block_graph *kept =
            keyed_item(&graphs->all, graph.function, (struct block_graph){0});
        block_graph_free(kept);
        *kept = graph;
    }
    return is_sound;
}

void block_graphs_free(struct block_graphs *graphs)
{
    vector_each (graph, &graphs->all)
        block_graph_free(graph);
    keyed_free(&graphs->all);
}

const struct block_graph *block_graph_of(const struct block_graphs *graphs, uint64_t function)
{
    return function <= UINT32_MAX ? keyed_find(&graphs->all, function) : NULL;
}

void block_count_write(buffer *bytes, struct block_count count)
{
    write_index(bytes, count.from);
    write_index(bytes, count.to);
    buffer_varint(bytes, count.count);
}

bool block_count_next(struct cursor *bytes, const struct block_graph *graph,
                      struct block_count *count)
{
    if (!cursor_left(bytes))
        return false;
    count->from = read_index(bytes, graph->blocks.count);
    count->to = read_index(bytes, graph->blocks.count);
    count->count = cursor_varint(bytes);
    return !bytes->failed;
}

void blocks_add_header(buffer *bytes, enum blocks_form form, uint32_t start)
{
    buffer_varint(bytes, (uint64_t)(uint32_t)(start + 1) << FORM_BITS | form);
}

void blocks_add_range(buffer *bytes, int64_t offset, uint64_t size)
{
    buffer_varint(bytes, zigzag(offset));
    buffer_varint(bytes, size);
}

/* Nothing more is read, and nothing can go on from here. */
static uint32_t give_up(struct block_reader *reader)
{
    reader->has_gap = true;
    reader->pending = NO_BLOCK;
    reader->bits_left = reader->at = reader->end = 0;
    cursor_fail(&reader->data);
    *reader->position = (struct block_position){0};
    return NO_BLOCK;
}

struct block_reader block_reader_over(const struct block_graphs *graphs,
                                      const struct payload *payload,
                                      struct block_position *position)
{
    struct block_reader reader = {.graph = block_graph_of(graphs, payload->number),
                                  .position = position,
                                  .data = cursor_over(payload->bytes, payload->size)};
    uint64_t header = cursor_varint(&reader.data), start = header >> FORM_BITS;
    reader.form = header & ((1 << FORM_BITS) - 1);
    reader.pending = start - 1;
    if (!reader.graph || reader.data.failed || reader.form > BLOCKS_RANGES ||
        start > reader.graph->blocks.count ||
        (reader.form != BLOCKS_RANGES && !start && position->graph != reader.graph))
        give_up(&reader);
    return reader;
}

static size_t read_ranges(struct block_reader *reader, uint32_t *blocks, size_t most)
{
    size_t count = 0;
    while (count < most) {
        if (reader->at < reader->end) {
            uint32_t index = block_graph_find(reader->graph, reader->at);
            if (index == NO_BLOCK) {
                reader->has_gap = true;
                reader->at = reader->end;
                continue;
            }
            const struct basic_block *block = &reader->graph->blocks.items[index];
            if (block->address == reader->at)
                blocks[count++] = index;
            reader->at = block->address + block->size;
        } else if (cursor_left(&reader->data)) {
            reader->at = reader->graph->origin + unzigzag(cursor_varint(&reader->data));
            reader->end = reader->at + cursor_varint(&reader->data);
            if (reader->data.failed)
                give_up(reader);
        } else {
            break;
        }
    }
    return count;
}

/* Whether there is another outcome. */
static inline bool find_outcome(struct block_reader *reader)
{
    if (reader->form == BLOCKS_BYTES)
        return cursor_left(&reader->data);
    while (!reader->bits_left && cursor_left(&reader->data)) {
        reader->word = cursor_unsigned(&reader->data, sizeof reader->word);
        reader->bits_left = 63 - __builtin_clzll(reader->word | 1);
        reader->has_gap |= reader->data.failed;
    }
    return reader->bits_left;
}

/* UINT64_MAX if it is cut off. */
static inline uint64_t take_outcome(struct block_reader *reader, uint64_t choices)
{
    if (reader->form == BLOCKS_BYTES) {
        uint64_t outcome = choices <= 1 << 8    ? cursor_unsigned(&reader->data, 1)
                           : choices <= 1 << 16 ? cursor_unsigned(&reader->data, 2)
                                                : cursor_unsigned(&reader->data, 4);
        return reader->data.failed ? UINT64_MAX : outcome;
    }
    unsigned width = 64 - __builtin_clzll((choices - 1) | 1);
    if (width > reader->bits_left)
        return UINT64_MAX;
    reader->bits_left -= width;
    return reader->word >> reader->bits_left & ((1ULL << width) - 1);
}

static inline uint32_t chosen_successor(struct block_reader *reader, uint32_t index)
{
    const struct block_graph *graph = reader->graph;
    const struct basic_block *block = &graph->blocks.items[index];
    uint64_t choices = block->choice == CHOICE_ANY      ? graph->blocks.count + 1
                       : block->choice == CHOICE_LISTED ? block->successor_count
                                                        : 0;
    uint64_t outcome = take_outcome(reader, choices);
    if (outcome >= choices)
        return give_up(reader);
    if (block->choice == CHOICE_ANY)
        return outcome < graph->blocks.count ? outcome : NO_BLOCK;
    return graph->successors.items[block->first_successor + outcome];
}

/* Takes what it can of the word at hand. */
static size_t take_shortcuts(struct block_reader *reader, uint32_t last, uint32_t *blocks,
                             size_t most)
{
    uint32_t(*shortcuts)[2] = reader->graph->shortcuts;
    uint64_t word = reader->word << (64 - reader->bits_left);
    size_t count = 0;
    for (most = MIN(most, reader->bits_left); count < most; word <<= 1) {
        last = shortcuts[last][word >> 63];
        if (last == NO_BLOCK)
            break;
        blocks[count++] = last;
    }
    reader->bits_left -= count;
    return count;
}

static size_t read_outcomes(struct block_reader *reader, uint32_t *blocks, size_t most)
{
    size_t count = 0;
    uint32_t last = reader->position->block, next = reader->pending;
    while (count < most) {
        if (next == NO_BLOCK) {
            if (!find_outcome(reader))
                break;
            size_t taken = reader->bits_left && last != NO_BLOCK
                               ? take_shortcuts(reader, last, blocks + count, most - count)
                               : 0;
            if (taken) {
                count += taken;
                last = blocks[count - 1];
                continue;
            }
            next = last == NO_BLOCK ? give_up(reader) : chosen_successor(reader, last);
        }
        last = next;
        if (next != NO_BLOCK) {
            blocks[count++] = next;
            next = certain_successor(reader->graph, next);
        }
    }
    reader->pending = next;
    *reader->position = (struct block_position){reader->has_gap ? NULL : reader->graph, last};
    return count;
}

size_t block_reader_next(struct block_reader *reader, uint32_t *blocks, size_t most)
{
    return reader->form == BLOCKS_RANGES ? read_ranges(reader, blocks, most)
                                         : read_outcomes(reader, blocks, most);
}
