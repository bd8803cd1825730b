#include "analysis/profile.h"
#include "support/recording.h"
#include "support/test.h"
#include "trace/encoder.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_come_back_as_they_were_and_share_their_outer_frames),
        cmocka_unit_test(counted_calls_add_to_the_timed_ones_of_the_same_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
