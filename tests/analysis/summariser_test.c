#include <unistd.h>

#include "analysis/kept.h"
#include "analysis/stored.h"
#include "analysis/summariser.h"
#include "support/recording.h"
#include "support/test.h"

/* So that no test depends on how busy the machine is. */
#define HOUR_NS 3600000000000

static struct recording summarised(struct summariser *summariser, uint64_t least_calls)
{
    struct recording recording = recording_start();
    recording_set_probe_cost(&recording, 32, 32);
    trace_writer_set_appendix(recording.writer, summariser_init(summariser));
    summariser->appendix.least_calls = least_calls;
    summariser->patience_ns = HOUR_NS;
    return recording;
}

static void play_and_await(struct recording *recording, struct summariser *summariser,
                           const char *script)
{
    recording_play(recording, script);
    recording_end_block(recording);
    while (summariser->calls_read < trace_writer_calls(recording->writer))
        usleep(1000);
}

static bool has_stored_profile(const struct recording *recording)
{
    auto_trace struct trace *trace = recording_open(recording);
    struct profile profile;
    bool has_one = stored_profile_load(trace, NULL, &profile);
    if (has_one)
        profile_free(&profile);
    return has_one;
}

static void assert_same_row(const struct function_profile *a, const struct function_profile *b)
{
    assert_int_equal(a->function, b->function);
    assert_int_equal(a->is_timed, b->is_timed);
    assert_int_equal(a->mostly_probes, b->mostly_probes);
    assert_memory_equal(&a->calls, &b->calls, sizeof *a - offsetof(struct function_profile, calls));
}

static void assert_stored_as_walked(const struct recording *recording, size_t functions)
{
    auto_trace struct trace *trace = recording_open(recording);
    struct profile stored, walked;
    assert_true(stored_profile_load(trace, NULL, &stored));
    assert_succeeds(profile_build(trace, &SELECT_ALL, NULL, &walked));
    assert_true(trace_is_complete(trace));
    assert_int_equal(stored.calls, walked.calls);
    assert_int_equal(stored.self_ns, walked.self_ns);
    assert_int_equal(stored.samples, walked.samples);
    assert_int_equal(stored.is_estimated, walked.is_estimated);
    assert_int_equal(stored.functions.count, functions);
    assert_int_equal(walked.functions.count, functions);
    for (size_t i = 0; i < functions; i++)
        assert_same_row(&stored.functions.items[i], &walked.functions.items[i]);
    profile_free(&stored);
    profile_free(&walked);
}

TEST(functions_and_threads_that_come_later_are_summed_up_as_by_a_walk)
{
    struct summariser summariser;
    auto_recording struct recording recording = summarised(&summariser, 1);
    play_and_await(&recording, &summariser, "main( 40 a( 90 a( 20 | ) 3");
    play_and_await(&recording, &summariser, "b( 700 )u ) 9 pause @1.1 ^c( 30 d( 11 )i");
    recording_play(&recording, "e( 1 ) e( 60 ) )c @0.0 5 )");
    recording_finish(&recording);
    assert_stored_as_walked(&recording, 6);
}

TEST(samples_and_counts_are_summed_up_as_by_a_walk)
{
    struct summariser summariser;
    auto_recording struct recording recording = summarised(&summariser, 1);
    recording_play(&recording, "main( ~main:hot*30 ~!*20 hot+700 cpu+5000 | a( ~main:a:_libc*9 |");
    recording_play(&recording,
                   "90000 ) ~main:hot:.inlined*5 hot+30 | @1.1 b( ~b:hot*8 ) hot+4 @0.0 )");
    recording_finish(&recording);
    assert_stored_as_walked(&recording, 6);
}

TEST(sums_and_the_longest_call_go_by_the_last_cost)
{
    struct summariser summariser;
    auto_recording struct recording recording = summarised(&summariser, 1);
    /* More than wait to be counted, and all different. */
    recording_play(&recording, "main(");
    uint32_t f = recording_add_function(&recording, "f");
    for (uint64_t ticks = 1000; ticks < 2000; ticks++) {
        recording_call(&recording, f);
        recording.now += 3000 - ticks;
        recording_event(&recording, EVENT_RETURN, 0);
    }
    play_and_await(&recording, &summariser, "");
    play_and_await(&recording, &summariser, "g( 9 )");
    recording_set_probe_cost(&recording, 50, 50);
    recording_play(&recording, ")");
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    struct profile profile;
    assert_true(stored_profile_load(trace, NULL, &profile));
    assert_int_equal(profile.functions.items[f].max_ns, 2000 * RECORDING_TICK_NS - 50);
    assert_int_equal(profile.functions.items[f].self_ns, 1500500 * RECORDING_TICK_NS - 1000 * 50);
    profile_free(&profile);
}

TEST(a_sample_of_no_known_function_is_stored_too)
{
    struct summariser summariser;
    auto_recording struct recording recording = summarised(&summariser, 1);
    recording_play(&recording, "main( 4");
    recording_payload(&recording, (struct payload){PAYLOAD_SAMPLE, .number = 1000});
    recording_play(&recording, "4 )");
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    struct profile profile;
    assert_true(stored_profile_load(trace, NULL, &profile));
    assert_int_equal(profile.kernel.count, 1);
    assert_int_equal(profile.kernel.items[0].function, trace_unknown_function(trace));
    profile_free(&profile);
}

TEST(a_small_trace_has_none)
{
    struct summariser summariser;
    auto_recording struct recording recording = summarised(&summariser, 3);
    recording_play(&recording, "main( 4 a( 9 ) )");
    recording_finish(&recording);
    assert_false(has_stored_profile(&recording));
}

TEST(a_stored_profile_hides_no_damage)
{
    struct summariser summariser;
    auto_recording struct recording recording = summarised(&summariser, 1);
    recording_play(&recording, "a( 40 ) | b( 50 ) | c( 60 )");
    recording_finish(&recording);
    auto_trace struct trace *trace = recording_open(&recording);
    assert_true(has_stored_profile(&recording));
    recording_damage_record(&recording, trace->index.blocks.items[1].offset);
    struct profile profile;
    assert_succeeds(kept_profile(trace, &SELECT_ALL, NULL, &profile));
    assert_int_equal(profile.calls, 2);
    assert_true(trace->damaged);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_and_threads_that_come_later_are_summed_up_as_by_a_walk),
        cmocka_unit_test(samples_and_counts_are_summed_up_as_by_a_walk),
        cmocka_unit_test(sums_and_the_longest_call_go_by_the_last_cost),
        cmocka_unit_test(a_sample_of_no_known_function_is_stored_too),
        cmocka_unit_test(a_small_trace_has_none),
        cmocka_unit_test(a_stored_profile_hides_no_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
