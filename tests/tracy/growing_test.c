/* A trace that grows under its reader, with time in the test's hands. */
#include <sys/mman.h>

#include "support/recording.h"
#include "support/test.h"
#include "tracy/session.h"

#define NS_PER_SECOND UINT64_C(1000000000)

TEST(a_trace_that_grows_by_single_bytes_ends_as_one_that_is_opened_whole)
{
    auto_recording struct recording recording = recording_of("a( 1 | b( 2 ) @1.1 c( ) | @0.0 )");
    auto_trace struct trace *whole = recording_open(&recording);
    auto_vector buffer bytes = recording_bytes(&recording);
    auto_close int fd = memfd_create("trace", MFD_CLOEXEC);
    assert_succeeds(write_all(fd, bytes.items, TRACE_HEADER_SIZE));
    auto_trace struct trace *trace = NULL;
    assert_succeeds(trace_open_growing(fd, &trace));

    for (size_t i = TRACE_HEADER_SIZE; i < bytes.count; i++) {
        assert_succeeds(write_all(fd, &bytes.items[i], 1));
        trace_catch_up(trace);
        assert_string_equal(trace_function_name(trace, trace_unknown_function(trace)), "[unknown]");
    }
    assert_true(trace_is_complete(trace));
    assert_int_equal(trace->calls, 3);
    assert_int_equal(trace->ticks, whole->ticks);
    assert_int_equal(trace->index.blocks.count, whole->index.blocks.count);
    assert_int_equal(trace_unknown_thread(trace), 2);
    assert_int_equal(trace->names.count, whole->names.count);
    for (size_t i = 0; i < whole->names.count; i++)
        assert_string_equal(trace_function_name(trace, i), trace_function_name(whole, i));
}

/* LZ4 leaves short text that does not repeat as it is. */
static bool sends(struct tracy_session *session, uint64_t now_ns, const char *text)
{
    buffer *output = tracy_session_output(session);
    bool is_sent = false;
    for (bool has_more = true; has_more; output->count = 0) {
        has_more = tracy_session_work(session, now_ns);
        is_sent |= memmem(output->items, output->count, text, strlen(text)) != NULL;
    }
    return is_sent;
}

TEST(a_new_thread_goes_by_the_name_that_it_soon_gives_itself)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "@1.1 mix( |");
    auto_trace struct trace *trace = NULL;
    assert_succeeds(trace_open_growing(recording.fd, &trace));
    trace_catch_up(trace);
    struct tracy_source source = {trace, .is_growing = true, .selection = SELECT_ALL};
    struct tracy_session session = {.version = tracy_protocol_at(0)->version};
    tracy_session_welcome(&session, &source);
    assert_true(sends(&session, 0, "prog"));

    vector_push(&session.input, QUERY_THREAD_NAME);
    buffer_unsigned(&session.input, RECORDING_PID + 1, sizeof(uint64_t));
    buffer_unsigned(&session.input, 0, sizeof(uint32_t));
    assert_false(sends(&session, 0, "worker"));
    assert_false(sends(&session, NS_PER_SECOND, "worker"));
    trace_write_thread(recording.writer, &(struct trace_thread){1, RECORDING_PID, RECORDING_PID + 1,
                                                                .name = "audio"});
    recording_finish(&recording);
    trace_catch_up(trace);
    assert_true(sends(&session, 2 * NS_PER_SECOND, "audio"));
    tracy_session_free(&session);
    tracy_source_free(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_that_grows_by_single_bytes_ends_as_one_that_is_opened_whole),
        cmocka_unit_test(a_new_thread_goes_by_the_name_that_it_soon_gives_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
