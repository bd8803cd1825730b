#include "analysis/cost.h"
#include "analysis/histogram.h"
#include "analysis/profile.h"
#include "analysis/tree.h"
#include "support/recording.h"
#include "support/test.h"

static struct function_profile row_of(const struct recording *recording, const char *name)
{
    auto_trace struct trace *trace = recording_open(recording);
    struct profile profile;
    assert_succeeds(profile_build(trace, &SELECT_ALL, NULL, &profile));
    struct function_profile found = {.function = NO_FUNCTION};
    vector_each (row, &profile.functions)
        if (strcmp(trace_function_name(trace, row->function), name) == 0)
            found = *row;
    vector_free(&profile.functions);
    assert_int_not_equal(found.function, NO_FUNCTION);
    return found;
}

TEST(a_slowdown_is_only_bounded_where_probes_swamp_the_rest)
{
    const struct {
        uint64_t traced_ns, probe_ns, hundredths;
        bool is_least;
    } cases[] = {{0, 0, 100, false},
                 {1000, 0, 100, false},
                 {1000, 750, 400, false},
                 {1000, 900, 426, true},
                 {1000, 5000, 667, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slowdown slowdown = cost_slowdown(cases[i].traced_ns, cases[i].probe_ns);
        assert_int_equal(lround(100 * slowdown.factor), cases[i].hundredths);
        assert_int_equal(slowdown.is_least, cases[i].is_least);
    }
}

TEST(calls_shorter_than_a_tick_are_right_in_sum)
{
    auto_recording struct recording recording = recording_start();
    recording_set_probe_cost(&recording, 14, 0);
    for (int i = 0; i < 50; i++)
        recording_play(&recording, "tiny( 1 ) tiny( 2 )");
    recording_finish(&recording);

    struct function_profile tiny = row_of(&recording, "tiny");
    assert_int_equal(tiny.self_ns, 100 * (15 - 14));
    assert_int_equal(tiny.min_ns, 0);
    assert_int_equal(tiny.max_ns, 20 - 14);
    assert_true(tiny.mostly_probes);
}

TEST(probes_that_cost_more_than_was_measured_leave_zero)
{
    auto_recording struct recording recording = recording_start();
    recording_set_probe_cost(&recording, 30, 0);
    recording_play(&recording, "outer( 5 tiny( 1 ) )");
    recording_finish(&recording);

    assert_int_equal(row_of(&recording, "tiny").total_ns, 0);
    assert_int_equal(row_of(&recording, "outer").self_ns, 20);
    assert_int_equal(row_of(&recording, "outer").total_ns, 20);
}

TEST(an_inherited_frame_holds_time_but_is_no_call)
{
    auto_recording struct recording recording = recording_of("^main( 4 f( 1 )i )");
    assert_int_equal(row_of(&recording, "main").calls, 0);
    assert_int_equal(row_of(&recording, "main").total_ns, 50);
    assert_int_equal(row_of(&recording, "f").inferred_ends, 1);
}

TEST(after_a_lost_block_open_frames_end_and_unknown_ones_stand_in)
{
    auto_recording struct recording recording =
        recording_of("main( 1 a( 2 ) | b( c( 50 d( ) | 3 ) 4 a( 5 ) ) 6 ) e( 7 )");
    auto_trace struct trace *whole = recording_open(&recording);
    recording_damage_record(&recording, whole->index.blocks.items[1].offset);

    assert_int_equal(row_of(&recording, "main").total_ns, 30);
    assert_int_equal(row_of(&recording, "a").calls, 2);
    assert_int_equal(row_of(&recording, "[unknown]").calls, 0);
    assert_int_equal(row_of(&recording, "[unknown]").total_ns, 180);
    assert_int_equal(row_of(&recording, "e").total_ns, 70);
}

TEST(a_false_depth_takes_no_memory)
{
    auto_recording struct recording recording = recording_start();
    recording.depths.items[0] = UINT32_MAX - 1;
    recording_play(&recording, "@0.0 f( 1 ) )");
    recording_finish(&recording);
    assert_int_equal(row_of(&recording, "f").total_ns, 10);
}

TEST(a_stack_may_be_resumed_before_the_file_shows_it_left)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "co( 2 f( ) 100 @1.0 3 )");
    recording.now = 2;
    recording_play(&recording, "@0.1 g( 200 )");
    recording_finish(&recording);
    assert_int_equal(row_of(&recording, "co").total_ns, 50);
}

TEST(a_million_frames_deep_need_no_recursion)
{
    const uint32_t depth = 1000000;
    auto_recording struct recording recording = recording_start();
    uint32_t down = recording_add_function(&recording, "down");
    for (uint32_t i = 0; i < depth; i++, recording.now++)
        recording_call(&recording, down);
    for (uint32_t i = 0; i < depth; i++)
        recording_event(&recording, EVENT_RETURN, 0);
    recording_finish(&recording);
    assert_int_equal(row_of(&recording, "down").total_ns, depth * RECORDING_TICK_NS);

    auto_trace struct trace *trace = recording_open(&recording);
    struct tree tree;
    assert_succeeds(tree_build(trace, &SELECT_ALL, NULL, NULL, &tree));
    assert_int_equal(tree.nodes.count, 1 + depth);
    tree_keep_heaviest(&tree, 10, 0);
    assert_int_equal(vector_last(&tree.nodes)->total_ns, (depth - 10) * RECORDING_TICK_NS);
    tree_free(&tree);
}

TEST(calls_of_any_length_and_with_any_number_beneath_them_keep_both)
{
    for (uint64_t leaves = 1; leaves <= 16384; leaves = leaves * 3 / 2 + 1) {
        auto_recording struct recording recording = recording_start();
        recording_set_probe_cost(&recording, 1, 2);
        uint32_t leaf = recording_add_function(&recording, "leaf");
        recording_play(&recording, "outer( leaf( leaf( ) ) ) outer(");
        for (uint64_t i = 0; i < leaves; i++) {
            recording_call(&recording, leaf);
            recording.now += 250;
            recording_event(&recording, EVENT_RETURN, 0);
        }
        recording_play(&recording, ")");
        recording_finish(&recording);
        assert_int_equal(row_of(&recording, "outer").max_ns,
                         leaves * (250 * RECORDING_TICK_NS - 3) - 1);
        assert_int_equal(row_of(&recording, "leaf").calls, leaves + 2);
    }
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(percentiles_are_within_one_64th_and_extremes_exact)
{
    for (uint64_t bits = 1, seed = 1; bits < 32; bits++) {
        struct histogram histogram = {0};
        uint64_t values[1000];
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            values[i] = (uint64_t)random_below(&seed, 1U << bits) << random_below(&seed, bits);
            histogram_add(&histogram, values[i]);
        }
        qsort(values, COUNT_OF(values), sizeof *values, ascending);
        assert_int_equal(histogram.least, values[0]);
        assert_int_equal(histogram.greatest, values[COUNT_OF(values) - 1]);
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t exact = values[COUNT_OF(values) * percent / 100 - 1];
            assert_in_range(histogram_percentile(&histogram, percent), exact - exact / 64,
                            exact + exact / 64);
        }
        histogram_free(&histogram);
    }
}

TEST(a_brief_call_costs_its_callers_one_read_of_the_clock)
{
    auto_recording struct recording recording = recording_start();
    recording_set_probe_cost(&recording, 10, 10);
    recording_play(&recording, "main( 5 mid( 3 brief( ) 4 brief( ) 300 timed( 2 ) 6 ) 7 )");
    trace_write_function(recording.writer, &(struct trace_function){2, .flags = FUNCTION_BRIEF,
                                                                    .name = "brief", .file = ""});
    recording_finish(&recording);

    struct function_profile brief = row_of(&recording, "brief");
    assert_true(brief.calls == 2 && !brief.probe_ns && !brief.mostly_probes);
    assert_int_equal(row_of(&recording, "mid").self_ns, 3130 - 4 * 10);
    assert_int_equal(row_of(&recording, "mid").total_ns, 3150 - 5 * 10);
    assert_int_equal(row_of(&recording, "main").total_ns, 3270 - 7 * 10);

    auto_trace struct trace *trace = recording_open(&recording);
    struct tree tree;
    assert_succeeds(tree_build(trace, &SELECT_ALL, NULL, NULL, &tree));
    assert_int_equal(tree.nodes.items[TREE_ROOT + 1].total_ns, 3270 - 7 * 10);
    tree_free(&tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slowdown_is_only_bounded_where_probes_swamp_the_rest),
        cmocka_unit_test(calls_shorter_than_a_tick_are_right_in_sum),
        cmocka_unit_test(probes_that_cost_more_than_was_measured_leave_zero),
        cmocka_unit_test(an_inherited_frame_holds_time_but_is_no_call),
        cmocka_unit_test(after_a_lost_block_open_frames_end_and_unknown_ones_stand_in),
        cmocka_unit_test(a_false_depth_takes_no_memory),
        cmocka_unit_test(a_stack_may_be_resumed_before_the_file_shows_it_left),
        cmocka_unit_test(calls_of_any_length_and_with_any_number_beneath_them_keep_both),
        cmocka_unit_test(a_million_frames_deep_need_no_recursion),
        cmocka_unit_test(percentiles_are_within_one_64th_and_extremes_exact),
        cmocka_unit_test(a_brief_call_costs_its_callers_one_read_of_the_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
