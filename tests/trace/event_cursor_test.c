#include "analysis/profile.h"
#include "support/recording.h"
#include "support/test.h"
#include "trace/event_cursor.h"

static struct decoded_samples decode_samples(const struct trace *trace, size_t position)
{
    auto_vector buffer payload = {0};
    struct decoded_samples decoded = {0};
    ZSTD_DCtx *unpacker = ZSTD_createDCtx();
    assert_true(record_read(&trace->file, trace->index.samples.items[position].offset,
                            RECORD_SAMPLES, &payload));
    assert_true(samples_decode(unpacker, cursor_over(payload.items, payload.count), &decoded));
    ZSTD_freeDCtx(unpacker);
    return decoded;
}

TEST(samples_come_back_as_they_were_and_share_their_outer_frames)
{
    enum {
        COUNT = 1000,
        PLACES = 10
    };
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "a( b( c( ) ) )");
    struct encoder encoder;
    encoder_init(&encoder, recording.writer);
    for (uint64_t i = 0; i < COUNT; i++) {
        struct sample_frame frames[] = {
            {0, 5, false}, {1, i % PLACES, false}, {2, i % PLACES, true}};
        encoder_add_sample(&encoder, &(struct sample){0, SAMPLER_TIMER, SAMPLE_IS_WHOLE, 7 + i * 3,
                                                      250000, frames, COUNT_OF(frames)});
    }
    encoder_flush(&encoder);
    encoder_free(&encoder);
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    assert_int_equal(trace->samples, COUNT);
    struct decoded_samples decoded = decode_samples(trace, 0);
    assert_int_equal(decoded.nodes.count, 1 + 2 * PLACES);
    auto_vector sample_stack stack = {0};
    struct sample last = samples_expand(&decoded, vector_last(&decoded.samples), &stack);
    assert_int_equal(last.tick, 7 + (COUNT - 1) * 3);
    assert_int_equal(last.ns, 250000);
    assert_int_equal(last.sampler, SAMPLER_TIMER);
    assert_int_equal(last.flags, SAMPLE_IS_WHOLE);
    assert_int_equal(last.depth, 3);
    assert_int_equal(last.frames[0].offset, 5);
    assert_int_equal(last.frames[1].offset, PLACES - 1);
    assert_true(last.frames[2].is_inlined && !last.frames[1].is_inlined);
    decoded_samples_free(&decoded);
}

TEST(counted_calls_add_to_the_timed_ones_of_the_same_function)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "f( 1 ) f( 1 ) 100");
    struct encoder encoder;
    encoder_init(&encoder, recording.writer);
    trace_write_kind(recording.writer, &(struct kind_change){0, KIND_COUNTED, 2});
    encoder_add_count(&encoder, (struct count){COUNT_CALLS, 0, 0, 2, 50, 30});
    encoder_add_count(&encoder, (struct count){COUNT_CPU_NS, 0, 0, 0, 50, 500});
    encoder_flush(&encoder);
    encoder_add_count(&encoder, (struct count){COUNT_CALLS, ANY_THREAD, 0, 50, 102, 400});
    encoder_flush(&encoder);
    encoder_free(&encoder);
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    assert_int_equal(trace->counted_calls, 430);
    assert_int_equal(trace->described.kind_changes.items[0].kind, KIND_COUNTED);
    struct profile profile;
    assert_succeeds(profile_build(trace, &SELECT_ALL, NULL, &profile));
    assert_int_equal(profile.functions.items[0].calls, 432);
    profile_free(&profile);
}

/* Entries as `(`, ends as `)`, and samples by their innermost function. */
static void spell_events(struct event_cursor *cursor, buffer *text)
{
    for (struct event event; event_next(cursor, &event);) {
        if (event.type == EVENT_IS_ENTRY || event.type == EVENT_IS_END)
            buffer_text(text, event.type == EVENT_IS_ENTRY ? "(" : ")");
        else if (event.type == EVENT_IS_SAMPLE)
            buffer_text(text,
                        trace_function_name(cursor->trace,
                                            event.sample.frames[event.sample.depth - 1].function));
    }
    assert_false(cursor->is_damaged);
}

static void assert_order(const struct recording *recording, const char *expected)
{
    auto_trace struct trace *trace = recording_open(recording);
    struct event_cursor cursor = {0};
    event_cursor_start(&cursor, trace, WHOLE_TRACE);
    auto_vector buffer text = {0};
    spell_events(&cursor, &text);
    vector_push(&text, 0);
    assert_string_equal((char *)text.items, expected);
    event_cursor_free(&cursor);
}

TEST(samples_stand_among_the_events_of_their_own_thread)
{
    auto_recording struct recording recording =
        recording_of("~x f( 5 ~a 5 g( 900 ~b 900 ) ~c @1.1 ~y | @0.0 3 ~d 4 ) ~z");
    assert_order(&recording, "(xa(b)cd)yz");
}

TEST(a_sample_finds_its_place_among_thousands_of_events)
{
    auto_recording struct recording recording = recording_start();
    auto_vector buffer expected = {0};
    for (int call = 0; call < 3000; call++) {
        recording_play(&recording, call % 700 ? "f( 2 ) 1" : "f( 1 ~s 1 ) 300");
        buffer_text(&expected, call % 700 ? "()" : "(s)");
    }
    recording_finish(&recording);
    vector_push(&expected, 0);
    assert_order(&recording, (char *)expected.items);
}

TEST(a_patient_reader_of_a_growing_trace_places_late_samples_as_in_the_whole_file)
{
    auto_recording struct recording recording = recording_start();
    auto_trace struct trace *trace = NULL;
    assert_succeeds(trace_open_growing(recording.fd, &trace));
    struct event_cursor cursor = {.awaits_more = true, .is_patient = true};
    event_cursor_start(&cursor, trace, WHOLE_TRACE);
    auto_vector buffer text = {0};
    recording_play(&recording, "f( 1 ~a 9 ) |");
    trace_catch_up(trace);
    spell_events(&cursor, &text);
    recording.now = 5;
    recording_play(&recording, "~b | 20 ~c");
    recording_finish(&recording);
    trace_catch_up(trace);
    cursor.awaits_more = false;
    spell_events(&cursor, &text);
    vector_push(&text, 0);
    assert_string_equal((char *)text.items, "(ab)c");
    assert_order(&recording, "(ab)c");
    event_cursor_free(&cursor);
}

TEST(the_samples_of_a_thread_without_events_do_not_pile_up)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "main( |");
    for (int second = 0; second < 50; second++)
        recording_play(&recording, "~a 100000000 |");
    recording_play(&recording, ")");
    recording_finish(&recording);
    auto_trace struct trace *trace = recording_open(&recording);
    struct event_cursor cursor = {0};
    event_cursor_start(&cursor, trace, WHOLE_TRACE);
    size_t given = 0;
    for (struct event event; event_next(&cursor, &event);) {
        given += event.type == EVENT_IS_SAMPLE;
        assert_true(vector_lower_bound(&trace->index.samples, offset, cursor.samples_end) <=
                    given + 5);
    }
    assert_int_equal(given, 50);
    event_cursor_free(&cursor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_come_back_as_they_were_and_share_their_outer_frames),
        cmocka_unit_test(counted_calls_add_to_the_timed_ones_of_the_same_function),
        cmocka_unit_test(samples_stand_among_the_events_of_their_own_thread),
        cmocka_unit_test(a_sample_finds_its_place_among_thousands_of_events),
        cmocka_unit_test(
            a_patient_reader_of_a_growing_trace_places_late_samples_as_in_the_whole_file),
        cmocka_unit_test(the_samples_of_a_thread_without_events_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
