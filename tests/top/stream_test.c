#include "top/stream.h"

#include "support/recording.h"
#include "support/test.h"

/* Gives the span of the interval that ends once the stream has all that was written. */
static uint64_t end_interval(struct stream *stream, struct recording *recording, size_t *taken)
{
    trace_writer_flush(recording->writer);
    auto_vector buffer bytes = recording_bytes(recording);
    buffer_bytes(&stream->unread, bytes.items + *taken, bytes.count - *taken);
    *taken = bytes.count;
    stream_catch_up(stream);
    struct snapshot head = {0};
    struct draft draft = {0};
    auto_vector buffer message = {0};
    stream_describe(stream, true, &head, &draft);
    draft_finish(&draft, &head, &message);
    return head.span_ns;
}

TEST(calls_that_come_after_the_last_clock_get_a_table)
{
    auto_recording struct recording recording = recording_start();
    struct stream stream = {0};
    size_t taken = 0;
    recording_play(&recording, "f( 5 )");
    trace_write_clock(recording.writer, &(struct trace_clock){.tick_fs = 1000000, .ticks = 900});
    assert_int_equal(end_interval(&stream, &recording, &taken), 900);
    recording_end_block(&recording);
    assert_int_equal(end_interval(&stream, &recording, &taken), 900);
    assert_int_equal(stream.tally.functions.items[0].row.calls, 1);
    assert_int_equal(end_interval(&stream, &recording, &taken), 0);
    stream_free(&stream);
    recording_finish(&recording);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_come_after_the_last_clock_get_a_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
