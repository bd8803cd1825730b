#include "cli/running.h"
#include "cli/sources.h"
#include "support/test.h"

/* 100,000 ticks are a millisecond. */
#define BASE "switches main( parse( 1000000 ) eval( 1000000 ) tiny( 1 ) )"

static void assert_diff(const struct recording *before, const struct recording *after,
                        const char *options, int status, const char *out, const char *errors)
{
    auto_free char *line = string_format("diff %s%s", options, before->path);
    assert_says(after, line, status, out, errors);
}

static void assert_scripts(const char *before_script, const char *after_script, const char *options,
                           int status, const char *out, const char *errors)
{
    auto_recording struct recording before = recording_with_sources(before_script);
    auto_recording struct recording after = recording_with_sources(after_script);
    assert_diff(&before, &after, options, status, out, errors);
}

TEST(the_greatest_change_in_time_leads_and_changes_in_calls_follow)
{
    const char *after = "switches main( eval( 500000 ) fresh( 1 ) fresh( ) parse( 3000000 ) )";
    assert_scripts(
        BASE, after, "", 0,
        "+20.0ms  +200%  ±3.50ms  10.0ms  30.0ms             1       0  prog    parse\n"
        "-5.00ms   -50%  ±2.25ms  10.0ms  5.00ms             1       0  prog    eval\n"
        "      ~         ±1.00ms     0ns    10ns             0      +2  prog    fresh [new]\n"
        "      ~         ±1.00ms    10ns     0ns             1      -1  prog    tiny [gone]\n",
        "");
    assert_scripts(BASE, after, "--fail-above 5% ", 1, "", "grew by 75.0%, which is above 5%");
    assert_scripts("switches f( 9 )", "switches f( blocks 900000 runs )", "", 0, "f [blocked]\n",
                   "");
    assert_scripts(BASE, after, "--fail-above 80% ", 0, "", "");
    assert_scripts(after, BASE, "--fail-above 0% --format csv ", 0, ",-20000000,3500000,true,", "");
}

TEST(a_slower_machine_preemption_and_one_hiccup_are_no_finding)
{
    static const char *const same[] = {
        "switches main( parse( 1150000 ) eval( 1100000 ) tiny( 900 ) )",
        "switches main( parse( 1000000 preempted 9000000 runs ) eval( 1000000 ) tiny( 1 ) )",
    };
    for (size_t i = 0; i < COUNT_OF(same); i++)
        assert_scripts(BASE, same[i], "--fail-above 1% ", 0, "No finding", "");
    assert_scripts("switches f( 9 ) f( 9 ) f( 9 )", "switches f( 9 ) f( 300000 ) f( 9 )", "", 0,
                   "No finding", "");
    assert_scripts("switches f( 9 ) f( 9 ) f( 9 )", "switches f( 100000 ) f( 100000 ) f( 100000 )",
                   "", 0, "1 function changed", "");
}

TEST(more_calls_fail_the_check_even_where_their_time_is_within_the_noise)
{
    assert_scripts("f( 90 ) f( 90 ) f( 90 ) f( 90 )", "f( 90 ) f( 90 ) f( 90 ) f( 90 ) f( 90 )",
                   "--fail-above 5% ", 1, "No finding", "grew by 25.0%");
    assert_scripts("f( 90 ) f( 90 )", "f( 45 ) f( 45 ) f( 45 ) f( 45 )", "--fail-above 5% ", 0, "",
                   "");
}

TEST(counts_alone_are_compared_exactly)
{
    assert_scripts("f#100 g#5", "f#110 g#5", "--fail-above 5% ", 1,
                   "calls before  +calls  module  function\n         100     +10  prog    f\n\n",
                   "the number of calls grew by 9.5%");
    assert_scripts("f( 1 )", "f#1", "--format json ", 0, "\"self_ns_change\": null", "");
}

static struct recording build_of(const char *path, const char *build_id,
                                 const struct trace_function *functions, size_t count)
{
    struct recording recording = recording_start();
    trace_write_module(recording.writer, &(struct trace_module){0, path, .build_id = build_id});
    for (uint32_t i = 0; i < count; i++) {
        struct trace_function function = functions[i];
        function.id = i;
        trace_write_function(recording.writer, &function);
        recording_call(&recording, i);
        recording_play(&recording, ")");
    }
    recording_finish(&recording);
    return recording;
}

TEST(functions_are_matched_across_a_rebuild)
{
    static const struct trace_function old[] = {
        {.name = "init", .file = "/a/x.c", .address = 1},
        {.name = "init", .file = "/a/y.c"},
        {.name = "sort.constprop.0"},
        {.name = "ns::f(int)"},
        {.address = 0x100, .size = 999},
        {.address = 0x200, .size = 8},
    };
    static const struct trace_function new[] = {
        {.address = 0x200, .size = 8},
        {.address = 0x180, .size = 999},
        {.name = "ns::f(long)"},
        {.name = "sort.isra.0"},
        {.name = "init", .file = "/b/y.c"},
        {.name = "init", .file = "/b/x.c", .address = 2},
    };
    auto_recording struct recording before = build_of("/a/lib.so.1", "aa", old, COUNT_OF(old));
    auto_recording struct recording after = build_of("/b/lib.so.2", "bb", new, COUNT_OF(new));
    assert_diff(&before, &after, "", 0, "; 2 functions have another number of calls", "");
    assert_diff(&before, &after, "", 0, "lib.so.1+0x200 [gone]", "");
    assert_diff(&before, &after, "--format csv ", 0, ",lib.so.1+0x100,both,1,1,0,", "");
    assert_diff(&before, &before, "", 0, "all numbers of calls are the same", "");
}

TEST(a_check_does_not_pass_on_a_trace_with_holes)
{
    assert_scripts("f( 9 )", "lost f( 1 )", "--fail-above 5% ", 1, "", "cannot judge");
    assert_scripts("f( 9 )", "f( 9 )", "--fail-above 5 ", 2, "", "is not a percentage");
    auto_recording struct recording recording = recording_of("");
    assert_says(&recording, "diff", 2, "", "needs two traces");
    assert_diff(&recording, &recording, "--fail-above 5% ", 0, "No finding", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_greatest_change_in_time_leads_and_changes_in_calls_follow),
        cmocka_unit_test(a_slower_machine_preemption_and_one_hiccup_are_no_finding),
        cmocka_unit_test(more_calls_fail_the_check_even_where_their_time_is_within_the_noise),
        cmocka_unit_test(counts_alone_are_compared_exactly),
        cmocka_unit_test(functions_are_matched_across_a_rebuild),
        cmocka_unit_test(a_check_does_not_pass_on_a_trace_with_holes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
