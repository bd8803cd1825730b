#include "analysis/block_finder.h"
#include "analysis/block_profile.h"
#include "support/recording.h"
#include "support/test.h"

/* 0: test edi, edi; je 9   4: dec edi; jmp 0   8: (padding)   9: call 0   14: ret
 * 15: nop; nop   17: ud2, which nothing leads to */
static const uint8_t code[] = {0x85, 0xff, 0x74, 0x05, 0xff, 0xcf, 0xeb, 0xf8, 0x90, 0xe8,
                               0xf2, 0xff, 0xff, 0xff, 0xc3, 0x90, 0x90, 0x0f, 0x0b};

static struct block_graph graph_of_code(void)
{
    struct listing listing = {0};
    struct block_graph graph = {0};
    vector_push(&listing.code, (struct code_piece){0, code, sizeof code});
    blocks_find(&listing, (const uint64_t[]){0}, 1, &graph);
    listing_free(&listing);
    return graph;
}

TEST(code_is_split_at_transfers_and_padding_is_left_out)
{
    static const uint64_t extents[][2] = {{0, 4}, {4, 4}, {9, 5}, {14, 1}, {17, 2}};
    struct block_graph graph = graph_of_code();
    assert_int_equal(graph.blocks.count, COUNT_OF(extents));
    for (size_t i = 0; i < COUNT_OF(extents); i++) {
        assert_int_equal(graph.blocks.items[i].address, extents[i][0]);
        assert_int_equal(graph.blocks.items[i].size, extents[i][1]);
    }
    assert_int_equal(graph.successors.count, 4);
    assert_memory_equal(graph.successors.items, ((uint32_t[]){1, 2, 0, 3}), 4 * sizeof(uint32_t));
    block_graph_free(&graph);
}

TEST(paths_cover_every_block_once_and_have_no_loop)
{
    enum {
        BLOCKS = 12
    };
    for (uint64_t round = 0; round < 50; round++) {
        struct block_graph graph = {0};
        vector_resize(&graph.blocks, BLOCKS);
        struct path_counter counter = path_counter_for(&graph);
        uint64_t seed = round, runs[BLOCKS] = {0};
        for (uint32_t step = 0, node = PATH_START, block = 0; step < 500; step++) {
            node = path_counter_add(&counter, block ? node : PATH_START, &block, 1);
            runs[block]++;
            block = random_below(&seed, 20) ? (block + 1 + random_below(&seed, 2)) % BLOCKS
                                            : random_below(&seed, BLOCKS);
        }
        path_list paths = {0};
        path_counter_paths(&counter, &paths);
        vector_each (path, &paths) {
            bool is_on_it[BLOCKS] = {0};
            vector_each (block, &path->blocks) {
                assert_false(is_on_it[*block]);
                assert_true(block == path->blocks.items || !counter.heads[*block]);
                is_on_it[*block] = true;
                runs[*block] -= path->count;
            }
        }
        assert_memory_equal(runs, (uint64_t[BLOCKS]){0}, sizeof runs);
        paths_free(&paths);
        path_counter_free(&counter);
        block_graph_free(&graph);
    }
}

TEST(inferred_paths_follow_the_heaviest_edges)
{
    struct block_graph graph = {0};
    auto_vector edge_counts edges = {0};
    path_list paths = {0};
    static const struct block_count diamond[] = {
        {0, 1, 70}, {0, 2, 30}, {1, 3, 70}, {2, 3, 30}, {3, 0, 99}};
    vector_resize(&graph.blocks, 4);
    vector_append(&edges, diamond, COUNT_OF(diamond));
    paths_infer(&graph, &edges, 2, &paths);
    assert_int_equal(paths.count, 2);
    assert_int_equal(paths.items[0].count, 70);
    assert_int_equal(paths.items[0].blocks.count, 3);
    assert_int_equal(paths.items[1].count, 29);
    assert_memory_equal(paths.items[1].blocks.items, ((uint32_t[]){0, 2, 3}), 3 * sizeof(uint32_t));
    paths_free(&paths);
    block_graph_free(&graph);
}

static void add_payload(struct recording *recording, uint32_t type, buffer *bytes)
{
    size_t before = recording->operands.count;
    recording_event(recording, EVENT_PAYLOAD, 1);
    recording->operands.count = before;
    payload_write(&recording->operands,
                  &(struct payload){.type = type, .bytes = bytes->items, .size = bytes->count});
    bytes->count = 0;
}

TEST(recursion_without_frames_and_samples_go_to_the_right_places)
{
    auto_recording struct recording recording = recording_start();
    struct block_graph graph = graph_of_code();
    auto_vector buffer bytes = {0};
    recording_add_function(&recording, "f");
    block_graph_write(&bytes, &graph);
    block_graph_free(&graph);
    trace_write_function(recording.writer, &(struct trace_function){.name = "f"});
    trace_write_attachment(
        recording.writer,
        &(struct trace_attachment){ATTACHMENT_BLOCK_GRAPH, 0, 0, bytes.items, bytes.count});
    bytes.count = 0;
    blocks_add_header(&bytes, BLOCKS_RANGES, NO_BLOCK);
    static const uint8_t ranges[][2] = {{0, 4}, {9, 5}, {0, 4}, {9, 6}, {14, 1}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        blocks_add_range(&bytes, ranges[i][0], ranges[i][1]);
    add_payload(&recording, PAYLOAD_BLOCKS, &bytes);
    buffer_bytes(&bytes, (uint8_t[]){0, 14}, 2);
    buffer_bytes(&bytes, (uint8_t[]){0, 4}, 2);
    add_payload(&recording, PAYLOAD_SAMPLE, &bytes);
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    struct block_graphs graphs = {0};
    struct block_profile profile;
    assert_true(block_graphs_load(&graphs, &trace->described));
    assert_succeeds(block_profile_build(trace, &SELECT_ALL, &graphs, block_graph_of(&graphs, 0),
                                        NULL, &profile));
    static const struct block_count edges[] = {{0, 1, 0}, {0, 2, 2}, {1, 0, 0}, {2, 3, 2}};
    assert_int_equal(profile.edges.count, COUNT_OF(edges));
    assert_memory_equal(profile.edges.items, edges, sizeof edges);
    assert_int_equal(profile.samples.count, 2);
    const struct code_samples *hit = keyed_find(&profile.samples, 4),
                              *call = keyed_find(&profile.samples, 13);
    assert_true(hit && hit->own && !hit->beneath);
    assert_true(call && call->beneath && !call->own);
    block_profile_free(&profile);
    block_graphs_free(&graphs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_is_split_at_transfers_and_padding_is_left_out),
        cmocka_unit_test(paths_cover_every_block_once_and_have_no_loop),
        cmocka_unit_test(inferred_paths_follow_the_heaviest_edges),
        cmocka_unit_test(recursion_without_frames_and_samples_go_to_the_right_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
