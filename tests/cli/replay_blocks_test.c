/* replay --blocks. */
#include "trace/basic_blocks.h"

#include "cli/running.h"
#include "cli/sources.h"
#include "support/test.h"
#include "trace/listing.h"

#define HEADING "Thread 100 (prog) of process 100\n"

/* Function 0 is at 0x1000: an entry, a loop of one block, and an exit. */
static struct recording start_with_graph(void)
{
    struct recording recording = recording_start();
    recording_add_function(&recording, "spin");
    struct basic_block blocks[] = {
        {0x1000, 4, CHOICE_NONE, 0, 1},
        {0x1004, 4, CHOICE_LISTED, 1, 2},
        {0x1008, 4, CHOICE_NONE, 3, 0},
    };
    uint32_t successors[] = {1, 1, 2};
    struct block_graph graph = {.blocks = {.items = blocks, .count = COUNT_OF(blocks)},
                                .successors = {.items = successors, .count = COUNT_OF(successors)}};
    auto_vector buffer bytes = {0};
    block_graph_write(&bytes, &graph);
    trace_write_attachment(recording.writer,
                           &(struct trace_attachment){ATTACHMENT_BLOCK_GRAPH, .bytes = bytes.items,
                                                      .size = bytes.count});
    bytes.count = 0;
    listing_add_line(&bytes, (struct source_line){0x1004, 7, "/src/spin.c", "    while (n--)"});
    listing_add_line(&bytes, (struct source_line){0x1008, 0, "", ""});
    trace_write_attachment(
        recording.writer,
        &(struct trace_attachment){ATTACHMENT_LINES, .bytes = bytes.items, .size = bytes.count});
    return recording;
}

/* In `outcomes`, 0 goes round the loop again and 1 leaves it. */
static void add_blocks(struct recording *recording, uint32_t start, const char *outcomes)
{
    auto_vector buffer bytes = {0};
    blocks_add_header(&bytes, BLOCKS_BYTES, start);
    for (; *outcomes; outcomes++)
        vector_push(&bytes, *outcomes - '0');
    recording_payload(recording,
                      (struct payload){PAYLOAD_BLOCKS, .bytes = bytes.items, .size = bytes.count});
}

TEST(one_call_is_listed_with_its_loops_folded_and_its_callees_in_place)
{
    auto_recording struct recording recording = start_with_graph();
    recording_play(&recording, "main( spin(");
    add_blocks(&recording, 0, "1");
    recording_play(&recording, "1 ) @1.1 spin(");
    add_blocks(&recording, 0, "00");
    recording_play(&recording, "leaf( 5 ) @0.0 other( ) @1.1");
    add_blocks(&recording, NO_BLOCK, "1");
    recording_play(&recording, ") after( ) @0.0 )");
    recording_finish(&recording);
    assert_prints(&recording, "replay --blocks spin",
                  HEADING "   10ns  spin\n"
                          "           block 0x1000 spin+0x0\n"
                          "           block 0x1004 spin+0x4  spin.c:7  while (n--)\n"
                          "           block 0x1008 spin+0x8\n");
    assert_prints(&recording, "replay --blocks spin --call slowest",
                  "Thread 101 (worker) of process 100\n"
                  "   50ns  spin\n"
                  "           block 0x1000 spin+0x0\n"
                  "           block 0x1004 spin+0x4  spin.c:7  while (n--) ×3\n"
                  "   50ns    leaf\n"
                  "           block 0x1008 spin+0x8\n");
    assert_says(&recording, "replay --blocks spin --call 3", 1, "", "has only 2 calls");
    assert_says(&recording, "replay --blocks other", 0, "No blocks were recorded here", "");
    assert_says(&recording, "replay", 0, "   10ns    spin\n    0ns    other\n", "");
}

TEST(blocks_that_cannot_be_known_are_marked)
{
    auto_recording struct recording recording = start_with_graph();
    recording_play(&recording, "spin(");
    add_blocks(&recording, 0, "0");
    recording_play(&recording, "lost");
    add_blocks(&recording, NO_BLOCK, "1");
    recording_play(&recording, ")");
    recording_finish(&recording);
    assert_says(&recording, "replay --blocks spin", 0,
                "[3 events lost]\n           [blocks are missing here]\n", "lost 3 events");
}

TEST(blocks_outside_any_call_are_shown_too)
{
    auto_recording struct recording recording = start_with_graph();
    add_blocks(&recording, 0, "1");
    recording_finish(&recording);
    assert_says(&recording, "replay --blocks spin", 0, HEADING "         block 0x1000", "");
    auto_recording struct recording without = recording_of("f( )");
    assert_says(&without, "replay --blocks f", 1, "", "holds no basic blocks");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_call_is_listed_with_its_loops_folded_and_its_callees_in_place),
        cmocka_unit_test(blocks_that_cannot_be_known_are_marked),
        cmocka_unit_test(blocks_outside_any_call_are_shown_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
