/* Runs the commands that read a trace, on traces whose every time is known. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "cli/running.h"
#include "support/test.h"

#define PROGRAM "main( 10 parse( 20 next( 1 ) next( 2 ) ) 5 next( 3 ) @1.1 work( 7 )u @0.0 2 )"

TEST(report_shows_the_top_functions_and_says_what_it_left_out)
{
    auto_recording struct recording recording = recording_of(PROGRAM);
    assert_prints(&recording, "report --sort calls --top 2",
                  "prog 'an argument'\n"
                  "6 calls of 4 functions, 570ns in all; the recording took 500ns\n"
                  "\n"
                  "self%   self  total  calls    p50    p99    max  module  function\n"
                  "10.5%   60ns   60ns      3   20ns   30ns   30ns  prog    next\n"
                  "42.1%  240ns  500ns      1  500ns  500ns  500ns  prog    main\n"
                  "\n"
                  "The top 2 by calls hold 52.6% of the time; --all shows all 4.\n");
}

TEST(report_gives_scripts_every_field)
{
    auto_recording struct recording recording = recording_of(PROGRAM);
    assert_prints(
        &recording, "report --format csv --thread 101",
        "name,module,address,file,line,calls,total_ns,self_ns,min_ns,p50_ns,p99_ns,max_ns,"
        "off_cpu_ns,blocked_ns,preempted_ns,self_off_cpu_ns,probe_ns,mostly_probe_cost,"
        "inferred_ends,count_inexact,untimed_calls,kind,kernel_samples,muted,hint,too_short,"
        "cpu_ns,timed_calls,samples,self_error_ns,counted,inlined_ns\n"
        "work,prog,4144,prog.c,4,1,70,70,70,70,70,70,,,,,0,false,0,false,0,function,0,false,,"
        "false,,1,0,0,true,0\n");
    assert_says(&recording, "report --format json --from 300ns --to 330ns", 0,
                "\"line\": 3, \"calls\": 2, \"total_ns\": 30, \"self_ns\": 30, \"min_ns\": 10, "
                "\"p50_ns\": 10, \"p99_ns\": 20, \"max_ns\": 20, \"off_cpu_ns\": null",
                "");
}

TEST(the_tree_merges_small_branches_and_says_so)
{
    auto_recording struct recording recording = recording_of(PROGRAM);
    assert_says(&recording, "report --tree --top 3", 0,
                " 87.7%  500ns  240ns      1  main\n"
                " 40.4%  230ns  200ns      1  ├ parse\n"
                "  5.3%   30ns   30ns      2  │ └ (others)\n"
                "  5.3%   30ns   30ns      1  └ (others)\n"
                " 12.3%   70ns   70ns      1  work\n"
                "\n"
                "2 smaller paths are merged",
                "");
}

TEST(callers_split_a_function_by_who_called_it)
{
    auto_recording struct recording recording = recording_of(PROGRAM);
    assert_says(&recording, "report --callers n*t", 0,
                "         60ns  60ns      3  prog    next\n"
                " 50.0%   30ns  30ns      2  prog    ← parse\n"
                " 50.0%   30ns  30ns      1  prog    ← main\n",
                "");
    assert_says(&recording, "report --callers prase", 1, "", "did you mean parse?");
}

TEST(replay_shows_the_stack_that_a_process_died_in)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "main( f( 1 ) f( 1 ) g( )u crash( 3 )c )c");
    trace_write_thread(recording.writer, &(struct trace_thread){0, 7, 8, "t", .signal = SIGSEGV});
    recording_finish(&recording);
    assert_prints(&recording, "replay",
                  "Thread 8 (t) of process 7\n"
                  "   50ns  main [cut]\n"
                  "   20ns    f ×2\n"
                  "    0ns    g [unwound]\n"
                  "   30ns    crash [cut]\n"
                  "\n"
                  "The process died of SIGSEGV with this stack, innermost first:\n"
                  "  #0  crash (prog, prog.c:4)\n"
                  "  #1  main (prog, prog.c:1)\n");
}

TEST(folded_has_each_path_once_even_without_time)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "main( a;b\nc( 1 )");
    recording_call(&recording, recording_add_function(&recording, "a;b\nc"));
    recording_play(&recording, "2 ) )");
    recording_finish(&recording);
    assert_prints(&recording, "export --format folded -o -", "main 0\nmain;a:b\\x0ac 30\n");
}

TEST(chrome_keeps_the_clock_and_gives_a_coroutine_its_own_track)
{
    auto_recording struct recording recording = recording_of("1 f( @0.1 co( 200 ) @0.0 5 pause )");
    assert_says(&recording, "export --format chrome -o -", 0,
                "{\"ph\":\"B\",\"name\":\"co\",\"pid\":100,\"tid\":8388609,\"ts\":0.010},\n"
                "{\"ph\":\"E\",\"name\":\"co\",\"pid\":100,\"tid\":8388609,\"ts\":2.010}",
                "");
    assert_says(&recording, "export --format chrome -o -", 0,
                "{\"ph\":\"E\",\"name\":\"f\",\"pid\":100,\"tid\":100,\"ts\":2.060}", "");
}

static const char *const every_view[] = {
    "report",
    "report --tree",
    "report --callers *",
    "report --format csv",
    "report --format json",
    "replay",
    "info",
    "export --format chrome -o -",
    "export --format folded -o -",
};

TEST(no_view_passes_on_an_escape_sequence)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "\033]0;title\a( 1 )c");
    trace_write_thread(recording.writer, &(struct trace_thread){.name = "\033[2J"});
    trace_write_module(recording.writer,
                       &(struct trace_module){.path = "\033c", .build_id = "\033"});
    trace_write_note(recording.writer, &(struct trace_note){.text = "noted\033[2J"});
    recording_finish(&recording);
    for (size_t i = 0; i < COUNT_OF(every_view); i++) {
        auto_outcome struct outcome outcome = run(&recording, every_view[i]);
        assert_int_equal(outcome.status, EXIT_SUCCESS);
        assert_true(strstr(outcome.out, "noted") || strstr(outcome.errors, "noted"));
        assert_false(strchr(outcome.out, '\033') || strchr(outcome.errors, '\033'));
    }
}

TEST(every_view_of_a_damaged_trace_warns_and_succeeds)
{
    auto_recording struct recording recording = recording_of("main( a( ) | b( ) | c( ) )");
    auto_trace struct trace *trace = recording_open(&recording);
    recording_damage_record(&recording, trace->index.blocks.items[1].offset);
    for (size_t i = 0; i < COUNT_OF(every_view); i++)
        assert_says(&recording, every_view[i], EXIT_SUCCESS, "", "is damaged");
    assert_says(&recording, "info --verify --format json", 1, "\"complete\": false", "is damaged");
}

TEST(every_view_takes_a_trace_without_calls)
{
    auto_recording struct recording recording = recording_of("");
    for (size_t i = 0; i < COUNT_OF(every_view); i++)
        assert_says(&recording, every_view[i], strchr(every_view[i], '*') ? 1 : 0, "", "");
    assert_says(&recording, "report", 0, "No calls", "");
}

TEST(mistakes_get_the_way_out)
{
    auto_recording struct recording recording = recording_of(PROGRAM);
    assert_says(&recording, "reprot", 2, "", "did you mean `fluoro report`?");
    assert_says(&recording, "report --fromat json", 2, "", "did you mean --format?");
    assert_says(&recording, "report --from 2ms --to 1ms", 2, "", "is not after");
    assert_says(&recording, "replay --thread 5", 1, "", "lists its threads");
    assert_says(&recording, "export", 2, "", "--format chrome");
}

TEST(export_never_overwrites_a_trace)
{
    auto_recording struct recording recording = recording_of(PROGRAM);
    auto_free char *line = string_format("export --format folded -o %s", recording.path);
    assert_says(&recording, line, 1, "", "is a trace");
    assert_says(&recording, "info", 0, "complete", "");
}

TEST(a_failed_export_leaves_the_older_file)
{
    auto_recording struct recording recording = recording_of(PROGRAM);
    char path[] = "export-XXXXXX";
    auto_close int older = mkstemp(path);
    assert_succeeds(write_all(older, "older", strlen("older")));
    auto_free char *line = string_format("export --format chrome -o %s", path);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){500, usual.rlim_max});
    auto_outcome struct outcome failed = run(&recording, line);
    setrlimit(RLIMIT_FSIZE, &usual);
    auto_close int after_failure = open(path, O_RDONLY);
    assert_says(&recording, line, 0, "", "Wrote 6 slices");
    auto_close int after_success = open(path, O_RDONLY);
    unlink(path);

    assert_int_equal(failed.status, EXIT_FAILURE);
    auto_free char *kept = text_in(after_failure);
    auto_free char *replaced = text_in(after_success);
    assert_string_equal(kept, "older");
    assert_non_null(strstr(replaced, "traceEvents"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(report_shows_the_top_functions_and_says_what_it_left_out),
        cmocka_unit_test(report_gives_scripts_every_field),
        cmocka_unit_test(the_tree_merges_small_branches_and_says_so),
        cmocka_unit_test(callers_split_a_function_by_who_called_it),
        cmocka_unit_test(replay_shows_the_stack_that_a_process_died_in),
        cmocka_unit_test(folded_has_each_path_once_even_without_time),
        cmocka_unit_test(chrome_keeps_the_clock_and_gives_a_coroutine_its_own_track),
        cmocka_unit_test(no_view_passes_on_an_escape_sequence),
        cmocka_unit_test(every_view_of_a_damaged_trace_warns_and_succeeds),
        cmocka_unit_test(every_view_takes_a_trace_without_calls),
        cmocka_unit_test(mistakes_get_the_way_out),
        cmocka_unit_test(export_never_overwrites_a_trace),
        cmocka_unit_test(a_failed_export_leaves_the_older_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
