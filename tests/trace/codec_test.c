/* Random blocks go through the writer and come back, from whole, cut and damaged files. */
#include <signal.h>
#include <sys/resource.h>

#include "support/recording.h"
#include "support/test.h"
#include "trace/event_cursor.h"

enum {
    SEEDS = 20,
    /* More than a stream decodes without its second thread. */
    BLOCKS = 6,
};

static void fill(buffer *bytes, size_t size, uint32_t variety, uint64_t *seed)
{
    while (size--)
        vector_push(bytes, random_below(seed, variety));
}

/* The codec does not look at what events say. The block's `calls` is its seed, to know it by. */
static struct decoded_block random_block(uint64_t seed, uint32_t most_events)
{
    struct decoded_block block = {.events.calls = seed};
    size_t events = 0;
    for (uint32_t runs = random_below(&seed, 5); runs; runs--) {
        struct event_run run = {
            .thread = random_below(&seed, UINT32_MAX),
            .stack = random_below(&seed, 3),
            .depth = random_below(&seed, UINT32_MAX),
            .events = random_below(&seed, most_events),
            .start = seed,
        };
        events += run.events;
        vector_push(&block.runs, run);
    }
    uint32_t variety = 1U << random_below(&seed, 9);
    fill(&block.symbols, events * sizeof(uint16_t), variety, &seed);
    fill(&block.deltas, events, variety, &seed);
    fill(&block.long_deltas, random_below(&seed, most_events), variety, &seed);
    fill(&block.operands, random_below(&seed, most_events), variety, &seed);
    block.events = (struct event_block){
        .runs = block.runs.items,
        .run_count = block.runs.count,
        .symbols = (const uint16_t *)block.symbols.items,
        .deltas = block.deltas.items,
        .event_count = events,
        .long_deltas = block.long_deltas.items,
        .long_deltas_size = block.long_deltas.count,
        .operands = block.operands.items,
        .operands_size = block.operands.count,
        .calls = block.events.calls,
        .lost_events = random_below(&seed, 9),
        .last_tick = seed,
    };
    return block;
}

static struct recording write_blocks(uint64_t first_seed, size_t count, uint32_t most_events)
{
    struct recording recording = recording_start();
    recording.runs.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct decoded_block block = random_block(first_seed + i, most_events);
        trace_write_block(recording.writer, &block.events);
        decoded_block_free(&block);
    }
    return recording;
}

static void assert_as_written(const struct event_block *read, uint32_t most_events)
{
    struct decoded_block block = random_block(read->calls, most_events);
    const struct event_block *written = &block.events;
    assert_int_equal(read->run_count, written->run_count);
    assert_int_equal(read->event_count, written->event_count);
    assert_int_equal(read->long_deltas_size, written->long_deltas_size);
    assert_int_equal(read->operands_size, written->operands_size);
    assert_int_equal(read->lost_events, written->lost_events);
    assert_int_equal(read->last_tick, written->last_tick);
    assert_memory_equal(read->runs, written->runs, read->run_count * sizeof *read->runs);
    uint16_t *symbols = (uint16_t *)block.symbols.items;
    for (size_t i = 0; i < read->event_count; i++) {
        if (symbols[i] != EVENT_AT_ONCE)
            continue;
        symbols[i] = EVENT_RETURN;
        block.deltas.items[i] = 0;
    }
    assert_memory_equal(read->symbols, written->symbols, block.symbols.count);
    assert_memory_equal(read->deltas, written->deltas, read->event_count);
    assert_memory_equal(read->long_deltas, written->long_deltas, read->long_deltas_size);
    assert_memory_equal(read->operands, written->operands, read->operands_size);
    decoded_block_free(&block);
}

/* Every block that the file gives must be as it was written. Returns their number. */
static size_t read_blocks(const struct recording *recording, uint32_t most_events, bool complete)
{
    auto_trace struct trace *trace = recording_open(recording);
    struct event_cursor cursor = {.decodes_ahead = true};
    event_cursor_start(&cursor, trace, WHOLE_TRACE);
    size_t count = 0;
    for (struct event event; event_next(&cursor, &event);) {
        if (event.type != EVENT_IS_BLOCK)
            continue;
        assert_as_written(event.block.events, most_events);
        count++;
        /* Its events are random, and would count as damage. */
        cursor.block = NULL;
    }
    trace->damaged |= cursor.is_damaged;
    event_cursor_free(&cursor);
    assert_int_equal(trace_is_complete(trace), complete);
    return count;
}

TEST(blocks_come_back_as_they_were_written)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint32_t most_events = seed % 2 ? BLOCK_MOST_EVENTS / 4 : 50;
        auto_recording struct recording recording = write_blocks(seed << 8, BLOCKS, most_events);
        recording_finish(&recording);
        assert_int_equal(read_blocks(&recording, most_events, true), BLOCKS);
    }
}

TEST(an_index_in_many_pieces_lists_every_block)
{
    auto_recording struct recording recording = write_blocks(0, 3000, 2);
    recording_finish(&recording);
    assert_int_equal(read_blocks(&recording, 2, true), 3000);
}

/* How many blocks lie wholly outside the bytes from `first` up to `end`. */
static size_t blocks_outside(const struct trace *trace, uint64_t first, uint64_t end)
{
    size_t count = 0;
    vector_each (block, &trace->index.blocks) {
        struct record_header header;
        assert_true(record_read_header(&trace->file, block->offset, &header));
        count += block->offset + RECORD_HEADER_SIZE + header.size <= first || block->offset >= end;
    }
    return count;
}

/* At every offset in turn, lets `harm` change some bytes and say where the change ends. */
static void assert_survives(size_t first_offset, size_t (*harm)(buffer *bytes, size_t offset))
{
    const uint32_t most_events = 20;
    auto_recording struct recording whole = write_blocks(7, BLOCKS, most_events);
    recording_finish(&whole);
    auto_trace struct trace *trace = recording_open(&whole);
    auto_recording struct recording harmed = recording_of("");
    for (size_t offset = first_offset; offset < trace->file.size; offset++) {
        auto_vector buffer bytes = recording_bytes(&whole);
        size_t end = harm(&bytes, offset);
        recording_replace_bytes(&harmed, bytes.items, bytes.count);
        /* A removal can leave a record whole, where the bytes that move up are the same. */
        assert_in_range(read_blocks(&harmed, most_events, false),
                        blocks_outside(trace, offset, end), BLOCKS);
    }
}

static size_t cut(buffer *bytes, size_t offset)
{
    bytes->count = offset;
    return SIZE_MAX;
}

static size_t flip_bit(buffer *bytes, size_t offset)
{
    bytes->items[offset] ^= 1 << offset % 8;
    return offset + 1;
}

static size_t remove_bytes(buffer *bytes, size_t offset)
{
    size_t end = MIN(offset + 40, bytes->count);
    memmove(bytes->items + offset, bytes->items + end, bytes->count - end);
    bytes->count -= end - offset;
    return end;
}

TEST(a_file_cut_anywhere_gives_the_blocks_before_the_cut)
{
    assert_survives(TRACE_HEADER_SIZE, cut);
}

TEST(any_flipped_bit_is_noticed_and_costs_only_its_record)
{
    assert_survives(0, flip_bit);
}

TEST(reading_goes_on_after_missing_bytes)
{
    assert_survives(TRACE_HEADER_SIZE, remove_bytes);
}

TEST(a_full_disk_leaves_whole_records_and_an_error)
{
    const uint32_t most_events = 2000;
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, usual.rlim_max});
    auto_recording struct recording recording = write_blocks(0, 100, most_events);
    bool failed = trace_writer_failed(recording.writer);
    uint64_t size;
    auto_error struct error *error =
        trace_writer_close(recording.writer, &(struct trace_end){.complete = true}, &size);
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_true(failed && error);
    assert_int_equal(size, lseek(recording.fd, 0, SEEK_END));
    assert_in_range(read_blocks(&recording, most_events, false), 1, 99);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_come_back_as_they_were_written),
        cmocka_unit_test(an_index_in_many_pieces_lists_every_block),
        cmocka_unit_test(a_file_cut_anywhere_gives_the_blocks_before_the_cut),
        cmocka_unit_test(any_flipped_bit_is_noticed_and_costs_only_its_record),
        cmocka_unit_test(reading_goes_on_after_missing_bytes),
        cmocka_unit_test(a_full_disk_leaves_whole_records_and_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
