/* Events, counts, switches, system calls and samples, in each command that reads a trace. */
#include "cli/sources.h"

#include "cli/running.h"
#include "support/test.h"

#define HEADING "Thread 100 (prog) of process 100\n"
#define MARKERS "main( 1 !ready f( arg5 1 depth=2.5 >7 ) frame @1.1 work( 1 -7 <7 ) @0.0 )"
#define WAITING                                                                                    \
    "switches main( 10 f( f( $read( 1 blocks 100 runs 1 ) ) ) preempted 20 runs g( 5 ) )"

TEST(replay_shows_markers_among_the_calls)
{
    auto_recording struct recording recording = recording_with_sources(MARKERS);
    assert_says(&recording, "replay", 0,
                "   30ns  main\n"
                "           event \"ready\"\n"
                "   10ns    f [arg 5]\n"
                "             counter depth = 2.5\n"
                "             flow 7 begins\n"
                "           frame\n",
                "");
    assert_says(&recording, "replay --no-events", 0, "   30ns  main\n   10ns    f [arg 5]\n\n", "");
}

TEST(only_equal_events_and_arguments_fold)
{
    auto_recording struct recording recording =
        recording_with_sources("f( !a ) f( !a ) f( !b ) g( arg1 ) g( arg2 ) g( arg2 ) !c !c !d");
    assert_prints(&recording, "replay",
                  HEADING "    0ns  f ×2\n"
                          "           event \"a\"\n"
                          "    0ns  f\n"
                          "           event \"b\"\n"
                          "    0ns  g [arg 1]\n"
                          "    0ns  g [arg 2] ×2\n"
                          "         event \"c\" ×2\n"
                          "         event \"d\"\n");
}

TEST(limits_on_depth_and_time_hide_no_event)
{
    auto_recording struct recording recording =
        recording_with_sources("main( 100 a( b( !deep ) ) c( arg1 ) )");
    assert_prints(&recording, "replay --depth 1",
                  HEADING " 1.00µs  main\n           event \"deep\"\n");
    assert_prints(&recording, "replay --min-time 1us",
                  HEADING " 1.00µs  main\n    0ns    a\n    0ns      b\n"
                          "               event \"deep\"\n");
}

TEST(bytes_that_are_no_text_are_shown_whole_in_hexadecimal)
{
    const size_t size = 1 << 20;
    auto_free uint8_t *bytes = allocate(size, 1);
    bytes[size - 1] = 0xab;
    auto_recording struct recording recording = recording_start();
    recording_payload(&recording, (struct payload){PAYLOAD_TYPED_EVENT, .number = 9,
                                                   .bytes = (uint8_t *)"\033[2J", .size = 4});
    recording_payload(&recording, (struct payload){PAYLOAD_EVENT, .bytes = bytes, .size = size});
    recording_finish(&recording);
    assert_says(&recording, "replay", 0, "event type 9 1b5b324a (4 bytes)\n", "");
    assert_says(&recording, "replay", 0, "0000ab (1048576 bytes)\n", "");
    assert_says(&recording, "export --format chrome -o -", 0, "00ab\",\"size\":1048576}", "");
}

TEST(chrome_has_instants_counters_flows_and_arguments)
{
    static const char *const expected[] = {
        "\"name\":\"ready\",\"pid\":100,\"tid\":100,\"ts\":0.010,\"cat\":\"event\"",
        "\"name\":\"f\",\"pid\":100,\"tid\":100,\"ts\":0.010,\"args\":{\"argument\":5}}",
        "\"C\",\"name\":\"depth\",\"pid\":100,\"tid\":100,\"ts\":0.020,\"args\":{\"value\":2.5}}",
        "\"f\",\"name\":\"flow\",\"pid\":100,\"tid\":101,\"ts\":0.030",
    };
    auto_recording struct recording recording = recording_with_sources(MARKERS);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_says(&recording, "export --format chrome -o -", 0, expected[i], "");
}

TEST(info_gives_totals)
{
    auto_recording struct recording recording =
        recording_with_sources(MARKERS " " WAITING " k:a klost %put( )");
    assert_says(&recording, "info", 0,
                "Events     1 event (5 B), 1 counter value, 1 frame, 1 flow, 1 argument\n"
                "Imports    1 of the calls\n"
                "Off CPU    blocked 1 time for 1.00µs, preempted 1 time for 200ns\n"
                "Kernel     1 system call, 1 sample, 4 records lost\n",
                "");
}

TEST(counts_alone_give_a_report_and_explain_the_rest)
{
    auto_recording struct recording recording = recording_with_sources("f#2 g#9 f#3");
    assert_says(&recording, "report", 0,
                "calls  module  function\n    9  prog    g\n    5  prog    f\n", "");
    assert_says(&recording, "report --format json", 0, "\"calls\": 5, \"total_ns\": null", "");
    assert_says(&recording, "info --verify --format json", 0, "\"calls\": 14", "");
    static const char *const others[] = {
        "replay",
        "report --tree",
        "report --to 1ms",
        "report --callers f",
        "export --format chrome -o -",
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_says(&recording, others[i], 1, "", "holds only counts of calls");
}

TEST(counted_calls_add_to_timed_ones_and_are_marked)
{
    auto_recording struct recording recording = recording_with_sources("f( 1 ) f#4");
    assert_says(&recording, "report", 0, "      5  10ns  10ns  10ns  prog    f #\n", "");
    assert_says(&recording, "replay", 0, "f\n", "leaves out 4 calls that were only counted");
}

TEST(a_muted_function_is_marked_and_every_view_warns)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "^main( f( 1 ) )");
    trace_write_function(recording.writer,
                         &(struct trace_function){1, .flags = FUNCTION_MUTED, .name = "f"});
    recording_finish(&recording);
    assert_says(&recording, "report", 0, "f !\n", "");
    assert_says(&recording, "report --format json", 0, "\"muted\": true", "");
    assert_says(&recording, "replay", 0, "main [already running]\n", "has 1 muted function");
}

TEST(time_off_the_cpu_reaches_callers_and_counts_recursion_once)
{
    auto_recording struct recording recording = recording_with_sources(WAITING);
    assert_says(&recording, "report --format csv", 0,
                "main,prog,4096,prog.c,1,1,1370,300,1370,1370,1370,1370,1200,1000,200,200,", "");
    assert_says(&recording, "report --format csv", 0,
                "f,prog,4112,prog.c,2,2,1020,0,1020,1020,1020,1020,1000,1000,0,0,", "");
    assert_says(&recording, "report --tree --format csv", 0, ",1,1370,300,1200,1000,200,", "");
    assert_says(&recording, "replay", 0,
                " 1.37µs  main [blocked 1.00µs] [preempted 200ns]\n"
                " 1.02µs    f [blocked 1.00µs]\n"
                " 1.02µs      f [blocked 1.00µs]\n"
                " 1.02µs        read [system call] [blocked 1.00µs]\n"
                "   50ns    g\n",
                "");
}

TEST(a_part_has_only_its_own_time_off_the_cpu)
{
    auto_recording struct recording recording = recording_with_sources(WAITING);
    assert_says(&recording, "report --from 500ns --to 800ns", 0, " 300ns blocked, 0ns preempted",
                "");
    assert_says(&recording, "report --from 1us", 0, " 110ns blocked, 200ns preempted", "");
}

TEST(a_wait_for_the_recorder_and_a_lost_switch_add_no_time_off_the_cpu)
{
    auto_recording struct recording recording =
        recording_with_sources("switches f( blocks 50 pause runs preempted 2 g( 70 ) )");
    assert_says(&recording, "report", 0, " 0ns blocked, 20ns preempted", "");
}

TEST(system_calls_have_no_probes_to_take_out)
{
    auto_recording struct recording recording = recording_start();
    recording_set_probe_cost(&recording, 3, 7);
    recording_play_sources(&recording, "main( 10 $read( 10 ) f( 10 ) $read( 10 ) )");
    recording_finish(&recording);
    assert_says(&recording, "report --format csv", 0, "read,prog,0,,,2,200,200,100,100,100,100,",
                "");
    assert_says(&recording, "report --format csv", 0, "main,prog,4096,prog.c,1,1,387,90,387,", "");
    assert_says(&recording, "report --callers read --format csv", 0, ",2,200,200,0\n", "");
    assert_prints(&recording, "export --format folded -o -", "main 90\nmain;read 200\nmain;f 97\n");
}

TEST(samples_stand_under_the_call_that_they_hit_and_take_its_time)
{
    auto_recording struct recording recording =
        recording_with_sources("main( 100 k:a:b k:a f( 5 k:a:b ) klost )");
    assert_says(&recording, "export --format folded -o -", 0,
                "main 800\nmain;a_[k] 100\nmain;a_[k];b_[k] 100\n"
                "main;f 0\nmain;f;a_[k] 0\nmain;f;a_[k];b_[k] 50\n",
                "the kernel dropped 4 records");
    assert_says(&recording, "report", 0,
                "66.7%  200ns  200ns        2  prog    b\n"
                "33.3%  100ns  300ns        1  prog    a\n",
                "the kernel dropped 4 records");
    assert_says(&recording, "replay", 0, "kernel sample: a > b\n", "");
    assert_says(&recording, "replay", 0, "[4 kernel records lost]\n", "");
}

#define SAMPLED                                                                                    \
    "main( ~main*10 ~main:hot*60 ~!*50 ~main:hot:_memcpy*20 ~main:hot:.min*10 nap( 90000 ) ) "     \
    "hot+5000"

TEST(a_report_leads_with_the_cpu_and_gives_waiting_its_own_table)
{
    auto_recording struct recording recording = recording_of(SAMPLED);
    static const char *const expected[] = {
        "5,002 calls of 3 functions, 100µs on the CPU, 900µs waiting;",
        "70.0%  70.0µs  ",
        "  hot #\n",
        "  _memcpy *\n",
        "inlined in those above\n10.0%  10.0µs  prog    .min\n",
        "function\n 100%  900µs  900µs      1  900µs  900µs  900µs  prog    nap\n",
    };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_says(&recording, "report", 0, expected[i], "");
    assert_says(&recording, "report --sort wait -n 1", 0, "hold 100% of the waiting", "");
    assert_says(&recording, "report --sort self -n 1", 0, "90.0%  900µs", "");
    assert_says(&recording, "report --format json", 0,
                "\"cpu_ns\": 70000, \"timed_calls\": 0, \"samples\": 70, ", "");
    assert_says(&recording, "report --format json", 0, "\"counted\": false", "");
    assert_says(&recording, "report --raw", 0, "150µs  1.05ms", "");
    assert_says(&recording, "report --raw --sort cpu", 1, "", "can't tell work from waiting");
}

TEST(every_view_has_the_times_that_samples_give)
{
    auto_recording struct recording recording = recording_of(SAMPLED);
    assert_prints(&recording, "export --format folded --on-cpu -o -",
                  "main 10000\nmain;hot 60000\nmain;hot;_memcpy 20000\nmain;hot;.min_[i] 10000\n");
    assert_prints(&recording, "export --format folded --off-cpu -o -", "main;nap 900000\n");
    assert_says(&recording, "report --tree", 0, "├ _memcpy *\n", "");
    assert_says(&recording, "report --callers hot --format csv", 0, ",main,prog,0,90000,70000,0\n",
                "");
    assert_says(&recording, "report --callers hot --format csv", 0, ",,,5000,0,0,5000\n", "");
    assert_says(&recording, "replay", 0, " 1.00ms  main\n", "only counted");
    assert_says(&recording, "replay --slowest main", 0, "hot [samples] ×70", "only counted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replay_shows_markers_among_the_calls),
        cmocka_unit_test(only_equal_events_and_arguments_fold),
        cmocka_unit_test(limits_on_depth_and_time_hide_no_event),
        cmocka_unit_test(bytes_that_are_no_text_are_shown_whole_in_hexadecimal),
        cmocka_unit_test(chrome_has_instants_counters_flows_and_arguments),
        cmocka_unit_test(info_gives_totals),
        cmocka_unit_test(counts_alone_give_a_report_and_explain_the_rest),
        cmocka_unit_test(counted_calls_add_to_timed_ones_and_are_marked),
        cmocka_unit_test(a_muted_function_is_marked_and_every_view_warns),
        cmocka_unit_test(time_off_the_cpu_reaches_callers_and_counts_recursion_once),
        cmocka_unit_test(a_part_has_only_its_own_time_off_the_cpu),
        cmocka_unit_test(a_wait_for_the_recorder_and_a_lost_switch_add_no_time_off_the_cpu),
        cmocka_unit_test(system_calls_have_no_probes_to_take_out),
        cmocka_unit_test(samples_stand_under_the_call_that_they_hit_and_take_its_time),
        cmocka_unit_test(a_report_leads_with_the_cpu_and_gives_waiting_its_own_table),
        cmocka_unit_test(every_view_has_the_times_that_samples_give),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
