/* replay --slowest, report --hist, and the options that all exports share. */
#include "cli/running.h"
#include "cli/sources.h"
#include "support/test.h"

#define REQUESTS                                                                                   \
    "switches main( loop( "                                                                        \
    "serve( arg1 parse( 2 ) free( 1 ) ) 1 serve( arg2 parse( 3 ) free( 1 ) ) 1 "                   \
    "serve( arg3 !del parse( 2 ) free( 10 ) log( blocks 50 runs ) free( 10 ) free( 10 ) ) 1 "      \
    "serve( arg4 parse( 4 ) free( 1 ) ) 1 serve( arg5 parse( 1 ) free( 1 ) ) ) )"

enum {
    SCREEN_LINES = 45
};

static size_t count_lines(const char *text)
{
    size_t lines = 0;
    for (; *text; text++)
        lines += *text == '\n';
    return lines;
}

TEST(the_slowest_call_stands_beside_the_median_one)
{
    auto_recording struct recording recording = recording_with_sources(REQUESTS);
    assert_says(&recording, "replay --slowest serve", 0,
                "The slowest of 5 calls of serve\n"
                "Took      820ns, against 40ns for a typical call (20 times as long)\n"
                "Began     at 90ns, in thread 100 (prog)\n"
                "Callers   loop ← main\n"
                "Argument  [arg 3]; typical: [arg 2]\n"
                "Off CPU   500ns blocked, 0ns preempted; typical: none\n"
                "Events    1; typical: 0\n"
                "          after 0ns: event \"del\"\n"
                "\n"
                "share   time   self  off-CPU  typical  function\n"
                " 100%  820ns    0ns    500ns     40ns  serve\n"
                "61.0%  500ns  500ns    500ns        -    log\n"
                "36.6%  300ns  300ns              10ns    free ×3\n"
                " 2.4%   20ns   20ns              30ns    parse\n",
                "");
    assert_says(&recording, "replay --slowest serve", 0,
                "view --from 90ns --to 911ns --thread 100 /", "");
}

TEST(a_typical_call_may_lie_within_the_slowest_or_in_another_thread)
{
    auto_recording struct recording recording =
        recording_of("f( 9 f( 2 @1.1 f( g( 1 @0.0 f( 1 ) ) 5 ) @1.1 ) ) @0.0");
    assert_says(&recording, "replay --slowest f", 0,
                " 100%  180ns  140ns     40ns  f\n"
                "22.2%   40ns   30ns     10ns    f\n"
                " 5.6%   10ns   10ns        -      f\n",
                "");
}

TEST(a_lone_call_has_nothing_to_compare_with)
{
    auto_recording struct recording recording = recording_of("main( f( 5 ) )c");
    assert_says(&recording, "replay --slowest main", 0, "only call of main\nTook      50ns [cut]\n",
                "");
    assert_says(&recording, "replay --slowest main --from 10ns", 1, "",
                "begins in the chosen part");
    assert_says(&recording, "replay --slowest mian", 1, "", "did you mean main?");
    assert_says(&recording, "replay --slowest main --depth 2", 2, "", "chooses its own lines");
}

static bool report_says(uint64_t inner_ns, const char *line, const char *words)
{
    auto_recording struct recording recording = recording_start();
    recording_set_probe_cost(&recording, inner_ns, 0);
    recording_play(&recording, "f( 100 )");
    recording_finish(&recording);
    auto_outcome struct outcome outcome = run(&recording, line);
    assert_int_equal(outcome.status, 0);
    return strstr(outcome.out, words);
}

TEST(a_report_doubts_the_whole_where_probes_took_most_of_it)
{
    assert_true(
        report_says(900, "report", "took 90.0% of the time, so what is left may be off by 135ns"));
    assert_false(report_says(700, "report", "may be off"));
    assert_false(report_says(900, "report --raw", "may be off"));
}

TEST(any_call_fits_one_screen)
{
    uint64_t seed = 1;
    for (uint32_t round = 1; round <= 20; round++) {
        auto_recording struct recording recording = recording_start();
        recording_play_sources(&recording, "switches top( arg1 lost");
        for (uint32_t i = 0, depth = 0; i < 100 * round; i++) {
            bool enters = !depth || random_below(&seed, 100) < 40 + round;
            auto_free char *call = string_format("!e f%u(", random_below(&seed, 3 * round));
            recording_play_sources(&recording, enters ? call : ")");
            depth += enters ? 1 : -1;
            recording.now += random_below(&seed, 100);
        }
        recording_finish(&recording);
        auto_outcome struct outcome outcome = run(&recording, "replay --slowest top");
        assert_int_equal(outcome.status, 0);
        assert_in_range(count_lines(outcome.out), 22, SCREEN_LINES);
    }
}

TEST(the_work_at_the_bottom_of_a_deep_chain_is_shown)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "top(");
    for (int i = 0; i < 100000; i++)
        recording_play(&recording, "pass(");
    recording_play(&recording, "work( 100 )");
    recording_finish(&recording);
    assert_says(&recording, "replay --slowest top", 0, "pass > … (99,999 levels)\n", "");
    assert_says(&recording, "replay --slowest top", 0, "1.00µs  1.00µs        work\n", "");
}

TEST(a_histogram_counts_each_call_once_and_keeps_the_outlier)
{
    auto_recording struct recording recording =
        recording_of("f( 10 ) f( 10 ) f( 11 ) f( 13 ) g( 7 ) f( 100000 )");
    assert_says(&recording, "report --hist f --format csv", 0,
                "f,prog,4096,prog.c,1,96,128,3\n"
                "f,prog,4096,prog.c,1,128,160,1\n"
                "f,prog,4096,prog.c,1,160,999424,0\n"
                "f,prog,4096,prog.c,1,999424,1015808,1\n",
                "");
    assert_says(&recording, "report --hist f", 0, "█ p50\n", "");
    assert_says(&recording, "report --hist * --top 1", 0, "--all shows all 2", "");
    assert_says(&recording, "report --hist f --tree", 2, "", "different views");
}

TEST(an_export_of_the_slowest_call_has_that_call_alone)
{
    auto_recording struct recording recording = recording_with_sources(REQUESTS);
    assert_prints(&recording, "export --format folded --slowest serve -o -",
                  "main 0\nmain;loop 10\nmain;loop;serve 0\nmain;loop;serve;parse 20\n"
                  "main;loop;serve;free 300\nmain;loop;serve;log 500\n");
    assert_says(&recording, "export --format csv --slowest serve --min-time 600ns -o -", 0,
                "returned\n3,,100,100,,3,serve,prog,function,90,820,820,0,500,0,3,returned,,\n",
                "no place for the program's 1 event;");
}

TEST(short_calls_become_self_time_of_their_callers_without_their_probes)
{
    auto_recording struct recording recording = recording_start();
    recording_set_probe_cost(&recording, 1, 2);
    recording_play(&recording, "main( 10 f( 50 g( 1 ) ) f( 2 g( 1 ) ) h( 3 ) )");
    recording_finish(&recording);
    assert_prints(&recording, "export --format folded --min-time 100ns -o -",
                  "main 148\nmain;f 506\n");
}

TEST(paths_that_are_too_long_to_write_are_refused_until_the_depth_is_limited)
{
    auto_recording struct recording recording = recording_start();
    for (int i = 0; i < 100000; i++)
        recording_play(&recording, "f( 1");
    recording_play(&recording, ")");
    recording_finish(&recording);
    assert_says(&recording, "export --format pprof -o -", 1, "", "--depth 1000 merges");
    assert_prints(&recording, "export --format folded --depth 2 -o -", "f 10\nf;f 999990\n");
}

TEST(folded_can_weigh_by_time_off_the_cpu)
{
    auto_recording struct recording recording = recording_with_sources(REQUESTS);
    assert_prints(&recording, "export --format folded --off-cpu -o -", "main;loop;serve;log 500\n");
    auto_recording struct recording without = recording_of("f( )");
    assert_says(&without, "export --format folded --off-cpu -o -", 1, "", "has no switches");
}

TEST(csv_can_list_the_events_instead)
{
    auto_recording struct recording recording =
        recording_with_sources("f( 1 !=cmd,x q=-1.5 >7 ) !\x01");
    assert_prints(&recording, "export --format csv --only-events -o -",
                  "call,pid,tid,coroutine,function,time_ns,kind,number,text,hex\n"
                  "1,100,100,,f,10,event,,\"'=cmd,x\",\n"
                  "1,100,100,,f,10,counter,-1.5,q,\n"
                  "1,100,100,,f,10,flow_begin,7,,\n"
                  ",100,100,,,10,event,,,01\n");
}

TEST(an_export_that_is_too_large_names_the_time_that_makes_it_fit)
{
    auto_recording struct recording recording = recording_start();
    uint32_t function = recording_add_function(&recording, "f");
    for (int i = 0; i < 10100000; i++) {
        recording_call(&recording, function);
        recording.now += i % 100 ? 1 : 50;
        recording_event(&recording, EVENT_RETURN, 0);
    }
    recording_finish(&recording);
    assert_says(
        &recording, "export --format perfetto -o /dev/null", 0, "",
        "10,100,000 slices is more than its viewers can load: --min-time 11ns makes it fit");
    auto_outcome struct outcome outcome =
        run(&recording, "export --format perfetto -o /dev/null --min-time 11ns");
    assert_non_null(strstr(outcome.errors, "Wrote 101,000 slices"));
    assert_null(strstr(outcome.errors, "warning"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_slowest_call_stands_beside_the_median_one),
        cmocka_unit_test(a_typical_call_may_lie_within_the_slowest_or_in_another_thread),
        cmocka_unit_test(a_lone_call_has_nothing_to_compare_with),
        cmocka_unit_test(a_report_doubts_the_whole_where_probes_took_most_of_it),
        cmocka_unit_test(any_call_fits_one_screen),
        cmocka_unit_test(the_work_at_the_bottom_of_a_deep_chain_is_shown),
        cmocka_unit_test(a_histogram_counts_each_call_once_and_keeps_the_outlier),
        cmocka_unit_test(an_export_of_the_slowest_call_has_that_call_alone),
        cmocka_unit_test(short_calls_become_self_time_of_their_callers_without_their_probes),
        cmocka_unit_test(paths_that_are_too_long_to_write_are_refused_until_the_depth_is_limited),
        cmocka_unit_test(folded_can_weigh_by_time_off_the_cpu),
        cmocka_unit_test(csv_can_list_the_events_instead),
        cmocka_unit_test(an_export_that_is_too_large_names_the_time_that_makes_it_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
