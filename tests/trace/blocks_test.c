#include "support/test.h"
#include "trace/descriptions.h"
#include "trace/listing.h"

#define ORIGIN 0x1000
#define BLOCK_SIZE 4

typedef VECTOR(uint32_t) block_list;

static void add_block(struct block_graph *graph, enum block_choice choice, size_t count,
                      const uint32_t *successors)
{
    vector_push(&graph->blocks,
                (struct basic_block){ORIGIN + BLOCK_SIZE * graph->blocks.count, BLOCK_SIZE, choice,
                                     graph->successors.count, count});
    vector_append(&graph->successors, successors, count);
}

/* Through its bytes, as the graph of function 0. Frees `graph`. */
static bool load(struct block_graph *graph, struct block_graphs *graphs)
{
    auto_vector buffer bytes = {0};
    block_graph_write(&bytes, graph);
    block_graph_free(graph);
    struct descriptions described = {0};
    vector_push(&described.functions, (struct trace_function){.address = ORIGIN});
    vector_push(&described.attachments,
                (struct trace_attachment){ATTACHMENT_BLOCK_GRAPH, 0, 0, bytes.items, bytes.count});
    bool is_sound = block_graphs_load(graphs, &described);
    descriptions_free(&described);
    return is_sound;
}

/* Empties `bytes`. Returns whether they were whole. */
static bool read_all(const struct block_graphs *graphs, buffer *bytes,
                     struct block_position *position, block_list *ran)
{
    struct payload payload = {.type = PAYLOAD_BLOCKS, .bytes = bytes->items, .size = bytes->count};
    struct block_reader reader = block_reader_over(graphs, &payload, position);
    uint32_t blocks[3];
    for (size_t count; (count = block_reader_next(&reader, blocks, COUNT_OF(blocks)));)
        vector_append(ran, blocks, count);
    bytes->count = 0;
    return !reader.has_gap;
}

static struct block_graph random_graph(uint64_t *seed, uint32_t count)
{
    struct block_graph graph = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t choice = random_below(seed, 3), successors[300];
        size_t listed = 1 + random_below(seed, random_below(seed, 8) ? 3 : COUNT_OF(successors));
        for (size_t j = 0; j < listed; j++)
            successors[j] = random_below(seed, count);
        if (choice == CHOICE_NONE && i + 1 < count)
            add_block(&graph, choice, 1, (uint32_t[]){i + 1});
        else
            add_block(&graph, choice ? choice : CHOICE_ANY, listed, successors);
    }
    return graph;
}

static void add_outcome(buffer *bytes, enum blocks_form form, uint64_t *word, uint32_t outcome,
                        uint32_t choices)
{
    unsigned width = 1;
    while (1U << width < choices)
        width++;
    if (form == BLOCKS_BYTES) {
        buffer_unsigned(bytes, outcome, width > 8 ? 2 : 1);
        return;
    }
    if (*word >> (64 - width)) {
        buffer_unsigned(bytes, *word, sizeof *word);
        *word = 1;
    }
    *word = *word << width | outcome;
}

TEST(a_random_path_comes_back_wherever_its_outcomes_are_cut)
{
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round, word = 1;
        enum blocks_form form = round % 2 ? BLOCKS_BITS : BLOCKS_BYTES;
        struct block_graph made = random_graph(&seed, 1 + random_below(&seed, 400));
        struct block_graphs graphs = {0};
        assert_true(load(&made, &graphs));
        const struct block_graph *graph = block_graph_of(&graphs, 0);
        auto_vector block_list path = {0};
        auto_vector block_list ran = {0};
        auto_vector buffer bytes = {0};
        struct block_position position = {0};
        blocks_add_header(&bytes, form, 0);
        for (uint32_t at = 0;;) {
            const struct basic_block *block = &graph->blocks.items[at];
            bool is_any = block->choice == CHOICE_ANY, asks = block->choice != CHOICE_NONE;
            uint32_t count = is_any ? graph->blocks.count : block->successor_count;
            uint32_t outcome = random_below(&seed, count);
            vector_push(&path, at);
            at = is_any ? outcome : graph->successors.items[block->first_successor + outcome];
            if (asks && !random_below(&seed, 50)) {
                if (form == BLOCKS_BITS)
                    buffer_unsigned(&bytes, word, sizeof word);
                word = 1;
                assert_true(read_all(&graphs, &bytes, &position, &ran));
                if (path.count > 2000)
                    break;
                blocks_add_header(&bytes, form, NO_BLOCK);
            }
            if (asks)
                add_outcome(&bytes, form, &word, outcome, count + is_any);
        }
        assert_int_equal(ran.count, path.count);
        assert_memory_equal(ran.items, path.items, path.count * sizeof *path.items);
        block_graphs_free(&graphs);
    }
}

/* 0 runs into 1, which goes to itself, to 2 or out. */
static struct block_graphs small_loop(void)
{
    struct block_graph graph = {0};
    struct block_graphs graphs = {0};
    add_block(&graph, CHOICE_NONE, 1, (uint32_t[]){1});
    add_block(&graph, CHOICE_LISTED, 3, (uint32_t[]){1, 2, NO_BLOCK});
    add_block(&graph, CHOICE_NONE, 0, NULL);
    assert_true(load(&graph, &graphs));
    return graphs;
}

TEST(outcomes_that_cannot_be_followed_are_a_gap)
{
    static const struct {
        uint32_t start;
        uint8_t outcomes[2];
        uint8_t blocks;
        bool is_whole;
    } cases[] = {
        {0, {0, 1}, 4, true},  {0, {0, 2}, 3, true},  {NO_BLOCK, {0, 0}, 0, false},
        {0, {3, 0}, 2, false}, {0, {1, 0}, 3, false}, {0, {2, 0}, 2, false},
        {3, {0, 0}, 0, false},
    };
    struct block_graphs graphs = small_loop();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auto_vector buffer bytes = {0};
        auto_vector block_list ran = {0};
        blocks_add_header(&bytes, BLOCKS_BYTES, cases[i].start);
        buffer_bytes(&bytes, cases[i].outcomes, sizeof cases[i].outcomes);
        assert_int_equal(read_all(&graphs, &bytes, &(struct block_position){0}, &ran),
                         cases[i].is_whole);
        assert_int_equal(ran.count, cases[i].blocks);
    }
    block_graphs_free(&graphs);
}

TEST(an_interrupted_range_gives_each_block_once)
{
    struct block_graphs graphs = small_loop();
    auto_vector buffer bytes = {0};
    auto_vector block_list ran = {0};
    blocks_add_header(&bytes, BLOCKS_RANGES, NO_BLOCK);
    blocks_add_range(&bytes, 0, BLOCK_SIZE + 1);
    blocks_add_range(&bytes, BLOCK_SIZE + 1, BLOCK_SIZE + 3);
    assert_true(read_all(&graphs, &bytes, &(struct block_position){0}, &ran));
    assert_int_equal(ran.count, 3);
    assert_memory_equal(ran.items, ((uint32_t[]){0, 1, 2}), 3 * sizeof *ran.items);
    block_graphs_free(&graphs);
}

TEST(a_cycle_that_takes_no_outcome_is_refused)
{
    struct block_graph graph = {0};
    struct block_graphs graphs = {0};
    add_block(&graph, CHOICE_NONE, 1, (uint32_t[]){1});
    add_block(&graph, CHOICE_NONE, 1, (uint32_t[]){0});
    assert_false(load(&graph, &graphs));
    assert_null(block_graph_of(&graphs, 0));
}

TEST(overlapping_code_is_read_as_one)
{
    struct descriptions described = {0};
    vector_push(&described.attachments,
                (struct trace_attachment){ATTACHMENT_CODE, 0, 12, (const uint8_t *)"cdef", 4});
    vector_push(&described.attachments,
                (struct trace_attachment){ATTACHMENT_CODE, 0, 10, (const uint8_t *)"abcd", 4});
    struct listing listing;
    assert_true(listing_load(&listing, &described, 0));
    for (uint64_t address = 9; address <= 16; address++) {
        struct cursor code = listing_code_at(&listing, address);
        assert_int_equal(cursor_unsigned(&code, 1), "\0abcdef"[address - 9]);
    }
    listing_free(&listing);
    descriptions_free(&described);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_random_path_comes_back_wherever_its_outcomes_are_cut),
        cmocka_unit_test(outcomes_that_cannot_be_followed_are_a_gap),
        cmocka_unit_test(an_interrupted_range_gives_each_block_once),
        cmocka_unit_test(a_cycle_that_takes_no_outcome_is_refused),
        cmocka_unit_test(overlapping_code_is_read_as_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
