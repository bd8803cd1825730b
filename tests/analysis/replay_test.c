#include "analysis/replay.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/recording.h"
#include "support/test.h"

/* Writes each line as a word: a dot for each level, the name, `*` and the repeats, `=` and the
 * ticks. Each track starts with `#` and its thread. */
struct transcript {
    struct replay_reader reader;
    const struct trace *trace;
    FILE *out;
};

static void begin_track(struct replay_reader *reader, const struct track *track)
{
    fprintf(((struct transcript *)reader)->out, "#%" PRIu32, track->thread);
}

static bool take_lines(struct replay_reader *reader, const line_list *lines)
{
    static const char *const signs[] = {
        [LINE_CALL] = "",   [LINE_PATTERN] = "", [LINE_OPEN] = "{",
        [LINE_CLOSE] = "}", [LINE_LOST] = "!",
    };
    const struct transcript *transcript = (struct transcript *)reader;
    vector_each (line, lines) {
        bool has_name = line->kind != LINE_PATTERN && line->kind != LINE_LOST;
        fprintf(transcript->out, " %.*s%s%s", (int)line->depth, "................",
                signs[line->kind],
                has_name ? trace_function_name(transcript->trace, line->function) : "");
        if (line->repeats > 1)
            fprintf(transcript->out, "*%" PRIu64, line->repeats);
        if (line->ns > 0)
            fprintf(transcript->out, "=%.0f", line->ns / RECORDING_TICK_NS);
    }
    return true;
}

static void end_track(struct replay_reader *reader, const struct track *track,
                      const struct last_stack *last)
{
    (void)track;
    const struct transcript *transcript = (struct transcript *)reader;
    for (size_t i = 0; i < last->depth; i++)
        fprintf(transcript->out, " <%s",
                trace_function_name(transcript->trace, last->functions[i]));
    fputc(';', transcript->out);
}

static char *transcribe(const struct recording *recording, struct replay_options options)
{
    auto_trace struct trace *trace = recording_open(recording);
    char *text;
    size_t size;
    struct transcript transcript = {
        {take_lines, begin_track, end_track}, trace, open_memstream(&text, &size)};
    assert_succeeds(replay_trace(trace, &SELECT_ALL, &options, &transcript.reader, NULL));
    fclose(transcript.out);
    return text;
}

static void assert_replays_with(struct replay_options options, const char *script,
                                const char *expected)
{
    auto_recording struct recording recording = recording_of(script);
    auto_free char *text = transcribe(&recording, options);
    assert_string_equal(text, expected);
}

static void assert_replays(const char *script, const char *expected)
{
    assert_replays_with((struct replay_options){0}, script, expected);
}

TEST(repeated_subtrees_fold_and_add_their_times)
{
    assert_replays("m( a( b( 1 ) b( 2 ) ) a( b( 3 ) b( 4 ) 5 ) )", "#0 m=15 .a*2=15 ..b*2=10;");
}

TEST(calls_that_differ_beneath_or_in_their_end_stay_apart)
{
    assert_replays("a( b( ) ) a( b( ) b( ) ) a( c( ) )", "#0 a .b a .b*2 a .c;");
    assert_replays("a( ) a( )u lost a( )", "#0 a a !*3 a;");
}

TEST(patterns_of_siblings_fold_also_within_each_other)
{
    assert_replays("a( 1 ) b( 2 ) a( 1 ) b( 2 ) a( 1 ) b( 2 ) a( )", "#0 *3=9 .a=3 .b=6 a;");
    assert_replays("c( ) a( ) b( ) a( ) b( ) d( ) c( ) a( ) b( ) a( ) b( ) d( )",
                   "#0 *2 .c .*2 ..a ..b .d;");
}

TEST(short_and_deep_calls_are_left_out_before_folding)
{
    const char *script = "m( a( 5 x( 1 ) ) z( 1 ) a( 5 y( 1 ) ) )";
    assert_replays_with((struct replay_options){.least_ns = 20}, script, "#0 m=13 .a*2=12;");
    assert_replays_with((struct replay_options){.most_depth = 1}, script, "#0 m=13;");
}

TEST(the_last_stack_is_whole_whatever_is_left_out)
{
    assert_replays_with((struct replay_options){.most_depth = 1, .least_ns = 99},
                        "m( f( g( )c )c )c", "#0 <g <f <m;");
}

TEST(a_long_call_is_given_out_in_parts_and_loops_in_it_still_fold)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "main(");
    for (int i = 0; i < 5000; i++) {
        recording_call(&recording, recording_add_function(&recording, "f"));
        recording_play(&recording, ")");
    }
    for (int i = 0; i < 100000; i++)
        recording_play(&recording, "main( 1 )");
    recording_play(&recording, ")");
    recording_finish(&recording);

    auto_free char *text = transcribe(&recording, (struct replay_options){0});
    const char *end = " .f .main*100000=100000 }main=100000;";
    assert_memory_equal(text, "#0 {main .f .f", strlen("#0 {main .f .f"));
    assert_string_equal(text + strlen(text) - strlen(end), end);
}

TEST(threads_come_one_after_another_however_little_may_wait)
{
    const char *script = "a( @1.1 b( @2.2 c( 1 ) @1.1 d( ) @3.3 @4.2 e( ) @1.1 ) @0.0 2 )";
    for (size_t bytes = 0; bytes < 4000; bytes += 100)
        assert_replays_with((struct replay_options){.most_waiting_bytes = bytes}, script,
                            "#0 a=3;#1 b=1 .d;#2 c=1;#4 e;");
}

/* Unfolds the lines: each counts as often as all the lines above it repeat. */
struct counter {
    struct replay_reader reader;
    VECTOR(uint64_t) repeats; /* by depth */
    uint64_t calls;
    double outermost_ns;
};

static bool count_lines(struct replay_reader *reader, const line_list *lines)
{
    struct counter *counter = (struct counter *)reader;
    vector_each (line, lines) {
        vector_resize(&counter->repeats, line->depth + 1);
        uint64_t *repeats = vector_last(&counter->repeats);
        *repeats = line->repeats * (line->depth ? repeats[-1] : 1);
        counter->calls += line->kind == LINE_CALL || line->kind == LINE_OPEN ? *repeats : 0;
        counter->outermost_ns += line->depth ? 0 : line->ns;
    }
    return true;
}

TEST(folding_random_calls_loses_neither_calls_nor_time)
{
    uint64_t seed = 1;
    auto_recording struct recording recording = recording_start();
    const uint32_t *depth = &recording.depths.items[0];
    for (int i = 0; i < 200000 || *depth; i++) {
        if (i < 200000 && *depth <= random_below(&seed, 4))
            recording_play(&recording, random_below(&seed, 3) ? "a(" : "b(");
        else
            recording_play(&recording, "1 )");
    }
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    struct counter counter = {.reader.take_lines = count_lines};
    struct replay_options options = {0};
    assert_succeeds(replay_trace(trace, &SELECT_ALL, &options, &counter.reader, NULL));
    assert_int_equal(counter.calls, trace->calls);
    assert_int_equal(counter.outermost_ns, recording.now * RECORDING_TICK_NS);
    vector_free(&counter.repeats);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeated_subtrees_fold_and_add_their_times),
        cmocka_unit_test(calls_that_differ_beneath_or_in_their_end_stay_apart),
        cmocka_unit_test(patterns_of_siblings_fold_also_within_each_other),
        cmocka_unit_test(short_and_deep_calls_are_left_out_before_folding),
        cmocka_unit_test(the_last_stack_is_whole_whatever_is_left_out),
        cmocka_unit_test(a_long_call_is_given_out_in_parts_and_loops_in_it_still_fold),
        cmocka_unit_test(threads_come_one_after_another_however_little_may_wait),
        cmocka_unit_test(folding_random_calls_loses_neither_calls_nor_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
