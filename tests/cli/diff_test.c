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
    assert_scripts(BASE, after, "--fail-above 90% ", 0, "", "");
    assert_scripts(after, BASE, "--fail-above 0% --format csv ", 0, ",-20000000,3500000,true,", "");
}

TEST(a_slower_machine_preemption_and_one_hiccup_are_no_finding)
{
    static const char *const same[] = {
        "switches main( parse( 1150000 ) eval( 1100000 ) tiny( 900 ) )",
        "switches main( parse( 1000000 preempted 9000000 runs ) eval( 1000000 ) tiny( 1 ) )",
    };
    for (size_t i = 0; i < COUNT_OF(same); i++)
        assert_scripts(BASE, same[i], "", 0, "No finding", "");
    assert_scripts("switches f( 9 ) f( 9 ) f( 9 )", "switches f( 9 ) f( 300000 ) f( 9 )", "", 0,
                   "No finding", "");
    assert_scripts("switches f( 9 ) f( 9 ) f( 9 )", "switches f( 100000 ) f( 100000 ) f( 100000 )",
                   "", 0, "1 function changed", "");
}

#define GATE "--fail-above 5% "
#define WORK(ticks) "switches main( parse( " #ticks " ) eval( 10000000 ) )"
#define CROWDED(ticks)                                                                             \
    "switches main( parse( " #ticks " preempted 20000000 runs ) eval( 10000000 ) )"

TEST(the_check_catches_a_tenth_more_time_in_the_same_calls)
{
    assert_scripts(WORK(10000000), WORK(12000000), GATE, 1, "Check   failed: 200ms → 220ms, +10.0%",
                   "the CPU time grew by 10.0%, which is above 5%");
    assert_scripts(WORK(10000000), WORK(10400000), GATE, 0, "Check   passed", "");
}

TEST(noise_above_the_limit_is_inconclusive_unless_the_change_is_beyond_it)
{
    assert_scripts(CROWDED(10000000), CROWDED(10000000), GATE, 3, "", "inconclusive");
    assert_scripts(CROWDED(10000000), CROWDED(12000000), GATE "--format json ", 3,
                   "\"verdict\": \"inconclusive\"", "more runs");
    assert_scripts(CROWDED(10000000), CROWDED(20000000), GATE, 1, "", "grew by 50.0%");
    assert_scripts(CROWDED(30000000), CROWDED(10000000), GATE, 0, "", "");
    assert_scripts("switches f( 90 )", "switches f( 99 )", GATE, 3, "", "inconclusive");
}

TEST(waiting_counts_only_on_request_and_hides_no_work)
{
    const char *waits = "switches f( 10000000 blocks 900000000 runs )";
    assert_scripts(waits, "switches f( 15000000 blocks 900000000 runs )", GATE, 1, "", "50.0%");
    assert_scripts("switches f( 10000000 )", waits, GATE, 0, "", "");
    assert_scripts("switches f( 10000000 )", waits, GATE "--with-waiting ", 1, "", "the time grew");
}

TEST(one_function_can_be_watched_with_its_callees)
{
    const char *before = "switches main( parse( lex( 5000000 ) ) eval( 90000000 ) )";
    const char *after = "switches main( parse( lex( 6000000 ) ) eval( 90000000 ) )";
    assert_scripts(before, after, GATE, 0, "", "");
    assert_scripts(before, after, GATE "--watch parse ", 1, "", "CPU time of parse grew by 20.0%");
    assert_scripts(before, after, GATE "--watch eval ", 0, "", "");
    assert_scripts(before, WORK(5000000), GATE "--watch lex ", 1, "", "matches 'lex'");
    assert_scripts(before, after, "--watch parse ", 2, "", "add --fail-above");
}

enum {
    RUNS = 3
};

/* The first RUNS are in the folder of those before, and the rest in the other. */
static void assert_runs(const char *const scripts[2 * RUNS], const char *options, int status,
                        const char *out, const char *errors)
{
    char folders[2][32] = {"/tmp/fluoro-test-XXXXXX", "/tmp/fluoro-test-XXXXXX"};
    assert_true(mkdtemp(folders[0]) && mkdtemp(folders[1]));
    auto_free struct recording *runs = allocate(2UL * RUNS, sizeof *runs);
    char *links[2 * RUNS];
    for (int i = 0; i < 2 * RUNS; i++) {
        runs[i] = recording_with_sources(scripts[i]);
        links[i] = string_format("%s/%d.fluoro", folders[i / RUNS], i);
        assert_int_equal(symlink(runs[i].path, links[i]), 0);
    }
    struct recording before = {0}, after = {0};
    memcpy(before.path, folders[0], sizeof before.path);
    memcpy(after.path, folders[1], sizeof after.path);
    assert_diff(&before, &after, options, status, out, errors);
    for (int i = 0; i < 2 * RUNS; i++) {
        unlink(links[i]);
        free(links[i]);
        recording_free(&runs[i]);
    }
    assert_diff(&before, &after, options, 1, "", "holds no run");
    assert_true(!rmdir(folders[0]) && !rmdir(folders[1]));
}

TEST(several_runs_measure_their_own_noise)
{
    assert_runs((const char *[]){CROWDED(10100000), CROWDED(9900000), CROWDED(10000000),
                                 CROWDED(12000000), CROWDED(11900000), CROWDED(12100000)},
                GATE, 1, "/2.fluoro, the median of 3 runs", "grew by 10.0%");
    assert_runs((const char *[]){WORK(8000000), WORK(10000000), WORK(12000000), WORK(9000000),
                                 WORK(10000000), WORK(13000000)},
                GATE, 3, "", "inconclusive");
    assert_runs((const char *[]){WORK(10000000), WORK(10000000), WORK(10000000), CROWDED(10000000),
                                 CROWDED(10000000), CROWDED(10000000)},
                GATE, 3, "", "inconclusive");
    assert_runs((const char *[]){WORK(1), WORK(1), WORK(1), WORK(1), WORK(1), WORK(1) " lost"},
                GATE, 1, "", "/5.fluoro: it lacks some of its calls");
}

TEST(a_function_with_few_samples_is_inconclusive_however_alike_the_runs)
{
    const char *once = "switches main( ~main*999 ~main:tiny 5 ) tiny+9";
    assert_runs((const char *[]){once, once, once, once, once, once}, GATE "--watch tiny ", 3, "",
                "inconclusive");
    assert_runs((const char *[]){once, once, once, once, once, once}, GATE, 0, "", "");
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
    assert_diff(&recording, &recording, "--fail-above 5% ", 1, "", "recorded nothing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_greatest_change_in_time_leads_and_changes_in_calls_follow),
        cmocka_unit_test(a_slower_machine_preemption_and_one_hiccup_are_no_finding),
        cmocka_unit_test(the_check_catches_a_tenth_more_time_in_the_same_calls),
        cmocka_unit_test(noise_above_the_limit_is_inconclusive_unless_the_change_is_beyond_it),
        cmocka_unit_test(waiting_counts_only_on_request_and_hides_no_work),
        cmocka_unit_test(one_function_can_be_watched_with_its_callees),
        cmocka_unit_test(several_runs_measure_their_own_noise),
        cmocka_unit_test(a_function_with_few_samples_is_inconclusive_however_alike_the_runs),
        cmocka_unit_test(counts_alone_are_compared_exactly),
        cmocka_unit_test(functions_are_matched_across_a_rebuild),
        cmocka_unit_test(a_check_does_not_pass_on_a_trace_with_holes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
