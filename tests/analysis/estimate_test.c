/* A sample stands for 1 µs here, and a tick is 10 ns. */
#include "analysis/callers.h"
#include "analysis/profile.h"
#include "support/recording.h"
#include "support/test.h"

#define US 1000

static struct {
    struct trace *trace;
    struct profile profile;
    struct tree tree;
} the;

static int forget(void **state __attribute__((unused)))
{
    profile_free(&the.profile);
    tree_free(&the.tree);
    trace_close(the.trace);
    memset(&the, 0, sizeof the);
    return 0;
}

static void assert_near(uint64_t found, uint64_t expected, uint64_t margin)
{
    assert_in_range(found, expected - MIN(margin, expected), expected + margin);
}

/* Whatever the trace holds: the paths of a function add up to its row, and each to its parts. */
static void assert_adding_up(void)
{
    const struct tree_node *nodes = the.tree.nodes.items;
    vector_each (row, &the.profile.functions) {
        uint64_t self_ns = 0;
        vector_each (node, &the.tree.nodes) {
            const struct tree_node *call = node->is_inlined ? &nodes[node->parent] : node;
            self_ns += call->function == row->function ? node->self_ns : 0;
        }
        assert_near(self_ns, row->self_ns, the.tree.nodes.count);
        assert_true(row->total_ns >= row->self_ns && row->total_ns >= row->max_ns);
    }
    vector_each (node, &the.tree.nodes) {
        uint64_t parts = node->self_ns;
        for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling)
            parts += nodes[child].total_ns;
        assert_true(!the.tree.is_estimated || node->total_ns == parts);
    }
}

static void read_part(const struct recording *recording, struct selection selection)
{
    forget(NULL);
    the.trace = recording_open(recording);
    assert_succeeds(profile_build(the.trace, &selection, NULL, &the.profile));
    assert_succeeds(tree_build(the.trace, &selection, NULL, NULL, &the.tree));
    assert_false(the.trace->damaged);
    assert_adding_up();
}

static void read_script(const char *script)
{
    auto_recording struct recording recording = recording_of(script);
    read_part(&recording, SELECT_ALL);
}

static struct function_profile row(const char *name)
{
    vector_each (found, &the.profile.functions)
        if (strcmp(trace_function_name(the.trace, found->function), name) == 0)
            return *found;
    return (struct function_profile){.function = NO_FUNCTION};
}

static uint64_t cpu_ns(const char *name)
{
    struct function_profile found = row(name);
    return function_cpu_ns(&found);
}

/* Such as "main:f". */
static struct tree_node node_at(const char *path)
{
    auto_free char *names = string_copy(path);
    uint32_t at = TREE_ROOT;
    for (char *rest = names, *name; (name = strsep(&rest, ":"));) {
        for (at = the.tree.nodes.items[at].first_child;
             at &&
             strcmp(trace_function_name(the.trace, the.tree.nodes.items[at].function), name) != 0;)
            at = the.tree.nodes.items[at].next_sibling;
        if (!at)
            fail_msg("the tree lacks %s", path);
    }
    return the.tree.nodes.items[at];
}

TEST(samples_split_a_call_among_what_is_counted_beneath_it_and_probes_go_to_nobody)
{
    read_script("main( ~main*100 ~main:hot*200 ~!*300 ~main:hot:_libc*100 ) hot+5000");
    assert_int_equal(row("hot").calls, 5000);
    assert_near(cpu_ns("main"), 100 * US, 1);
    assert_near(cpu_ns("hot"), 200 * US, 1);
    assert_near(row("hot").total_ns, 300 * US, 1);
    assert_int_equal(row("hot").samples, 200);
    assert_in_range(row("hot").self_error_ns, 15 * US, 40 * US);
    assert_near(cpu_ns("_libc"), 100 * US, 1);
    assert_near(row("main").total_ns, 400 * US, 1);
    assert_near(row("main").max_ns, 400 * US, 10);
    assert_near(the.profile.self_ns, 400 * US, 3);
}

TEST(time_that_samples_miss_is_waiting)
{
    read_script("main( work( ~main:work*50 ) nap( 100000 ) )");
    assert_int_equal(cpu_ns("work"), 50 * US);
    assert_int_equal(cpu_ns("nap"), 0);
    assert_int_equal(row("nap").self_ns, 1000 * US);
    assert_int_equal(row("main").total_ns, 1050 * US);
    struct tree_node main = node_at("main");
    assert_int_equal(tree_off_cpu(&the.tree, &main)->total_ns.blocked, 1000 * US);
}

TEST(samples_of_waiting_show_which_counted_function_waited)
{
    read_script("main( ~main*10 ~?main:reader*90 ) reader+1000");
    assert_near(row("reader").self_off_cpu_ns.blocked, 90 * US, 1);
    assert_near(row("main").self_ns, 10 * US, 1);
}

TEST(unsampled_cpu_time_goes_to_the_calls_that_worked)
{
    read_script("main( copy( ~main:copy*100 30000 ) nap( 500000 ) ) cpu+40200");
    assert_near(cpu_ns("copy"), 400 * US, 5 * US);
    assert_in_range(cpu_ns("nap"), 0, 5 * US);
}

TEST(the_kernels_time_goes_to_the_system_calls_that_samples_saw_return)
{
    read_script("main( ~main:hot*90 ~^main:_read*10 40000 ) hot+9 cpu+50200");
    assert_near(cpu_ns("_read"), 400 * US, 15 * US);
    assert_near(cpu_ns("hot"), 100 * US, 15 * US);
}

TEST(a_wait_for_a_processor_is_shared_out_like_the_work)
{
    read_script("main( ~main*100 ~main:hot*300 40000 ) hot+9 cpu+40000 queued+40000");
    assert_near(row("hot").self_off_cpu_ns.preempted, 300 * US, US);
    assert_near(row("main").self_off_cpu_ns.preempted, 100 * US, US);
}

TEST(the_estimates_add_up_to_no_more_cpu_time_than_the_system_counted)
{
    /* The thread has waited for a processor in some of the calls that no sample met. */
    read_script("main( ~main:hot*100 a( 90 ) b( 90 ) c( 90 ) d( 90 ) ) hot+9 cpu+10000 queued+360");
    uint64_t sum = 0;
    vector_each (found, &the.profile.functions)
        sum += cpu_ns(trace_function_name(the.trace, found->function));
    assert_near(sum, 100 * US, 10);
}

TEST(a_short_run_keeps_the_times_of_its_events)
{
    read_script("main( a( 3 ) b( 4 ~main:b:_libc 3 ) c( 40 ) 2 )");
    assert_int_equal(cpu_ns("a"), 30);
    assert_int_equal(cpu_ns("b"), 70);
    assert_int_equal(cpu_ns("c"), 400);
    assert_int_equal(row("main").total_ns, 520);
    assert_int_equal(the.profile.functions.count, 4);
    assert_int_equal(the.tree.nodes.count, 5);
}

TEST(samples_overrule_events_that_are_mostly_probes)
{
    auto_recording struct recording recording = recording_start();
    recording_set_probe_cost(&recording, 20, 0);
    recording_play(&recording, "main(");
    /* The probes take nine tenths of each call, where they were calibrated at a fifth. */
    for (int i = 0; i < 100000; i++)
        recording_play(&recording, i % 10    ? "f( 10 )"
                                   : i % 100 ? "f( 5 ~! 5 )"
                                             : "f( 5 ~main:f 5 )");
    recording_play(&recording, ")");
    recording_finish(&recording);
    read_part(&recording, SELECT_ALL);
    assert_near(cpu_ns("f"), 1000 * US, 10 * US);
    assert_near(row("main").total_ns, 1000 * US, 10 * US);
    read_part(&recording, (struct selection){.to_ns = SELECTION_NO_END, .raw = true});
    assert_int_equal(row("f").self_ns, 10000 * US);
}

TEST(a_counted_function_between_two_timed_ones_holds_all_that_is_beneath_it)
{
    read_script("main( ~main:mid*10 slow( ~main:mid:slow*20 nap( 50000 ) ) ) mid+99");
    assert_near(row("mid").total_ns, 530 * US, 2);
    assert_int_equal(node_at("main:mid:slow").calls, 1);
    assert_int_equal(node_at("main:mid:slow:nap").self_ns, 500 * US);
    assert_int_equal(the.tree.nodes.count, 5);
    auto_vector edge_list edges = callers_in_tree(the.trace, &the.tree, NULL);
    vector_each (edge, &edges)
        if (edge->callee == row("slow").function)
            assert_int_equal(edge->caller, row("mid").function);
}

TEST(a_stack_that_is_not_whole_stands_on_the_open_calls)
{
    read_script("main( f( g( ~g:leaf*10 ~other*10 ~f*10 ) ) ) leaf+1");
    assert_near(node_at("main:f:g:leaf").self_ns, 10 * US, 1);
    assert_near(node_at("main:f:g:other").self_ns, 10 * US, 1);
    assert_near(node_at("main:f:g:f").self_ns, 10 * US, 1);
    assert_near(row("f").total_ns, 30 * US, 2);
}

TEST(samples_add_no_path_of_timed_calls_that_events_deny)
{
    auto_recording struct recording recording =
        recording_of("main( parent( leaf( 1 ) ) ~main:parent:leaf*10 ~main:leaf*30 )");
    auto_trace struct trace *trace = recording_open(&recording);
    cleanup_with(tree_free) struct tree tree;
    assert_succeeds(tree_build(trace, &SELECT_ALL, NULL, NULL, &tree));
    assert_int_equal(tree.nodes.count, 4);
    assert_near(tree.nodes.items[3].self_ns, 10 * US + 10, 1);
}

TEST(inlined_code_is_named_and_stays_in_the_self_time_of_its_function)
{
    read_script("f( ~f*10 ~f:.inner*30 )");
    assert_int_equal(cpu_ns("f"), 40 * US);
    assert_int_equal(row(".inner").self_ns, 0);
    assert_int_equal(row(".inner").inlined_ns, 30 * US);
    assert_true(node_at("f:.inner").is_inlined);
}

TEST(parts_by_time_and_thread_have_their_counts_and_samples)
{
    auto_recording struct recording recording = recording_of(
        "^main( ~main:hot*10 hot+1000 | ~main:hot*10 hot+500 | @1.1 ~hot*10 hot+7 @0.0 )");
    read_part(&recording, (struct selection){.to_ns = 15 * US});
    assert_int_equal(row("hot").calls, 1250);
    assert_near(cpu_ns("hot"), 15 * US, 1);
    read_part(&recording, (struct selection){15 * US, SELECTION_NO_END, .tid = 100});
    assert_int_equal(row("hot").calls, 250);
    read_part(&recording, (struct selection){.to_ns = SELECTION_NO_END, .tid = 101});
    assert_int_equal(row("hot").calls, 7);
    assert_int_equal(cpu_ns("hot"), 10 * US);
}

TEST(the_figures_of_any_run_add_up)
{
    static const char *const words[] = {
        "a(",
        "b(",
        "c(",
        ")",
        ")",
        ")",
        "3",
        "700",
        "~a*3",
        "~a:b*2",
        "~b:x:c:_lib*4",
        "~x:.in*2",
        "~!*2",
        "~?x*3",
        "x+50",
        "cpu+300",
        "queued+200",
        "|",
    };
    for (unsigned seed = 0; seed < 100; seed++) {
        auto_recording struct recording recording = recording_start();
        recording_set_probe_cost(&recording, seed % 3, seed % 5);
        recording_play(&recording, "main( x+1");
        unsigned random = seed;
        for (int left = 150; left; left--) {
            const char *word = words[rand_r(&random) % COUNT_OF(words)];
            if (*word != ')' || recording.depths.items[0] > 1)
                recording_play(&recording, word);
        }
        while (recording.depths.items[0])
            recording_play(&recording, ")");
        recording_finish(&recording);
        read_part(&recording, SELECT_ALL);
        assert_near(the.tree.nodes.items[TREE_ROOT].total_ns, the.profile.self_ns,
                    the.tree.nodes.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            samples_split_a_call_among_what_is_counted_beneath_it_and_probes_go_to_nobody),
        cmocka_unit_test(time_that_samples_miss_is_waiting),
        cmocka_unit_test(samples_of_waiting_show_which_counted_function_waited),
        cmocka_unit_test(unsampled_cpu_time_goes_to_the_calls_that_worked),
        cmocka_unit_test(the_kernels_time_goes_to_the_system_calls_that_samples_saw_return),
        cmocka_unit_test(a_wait_for_a_processor_is_shared_out_like_the_work),
        cmocka_unit_test(the_estimates_add_up_to_no_more_cpu_time_than_the_system_counted),
        cmocka_unit_test(a_short_run_keeps_the_times_of_its_events),
        cmocka_unit_test(samples_overrule_events_that_are_mostly_probes),
        cmocka_unit_test(a_counted_function_between_two_timed_ones_holds_all_that_is_beneath_it),
        cmocka_unit_test(a_stack_that_is_not_whole_stands_on_the_open_calls),
        cmocka_unit_test(samples_add_no_path_of_timed_calls_that_events_deny),
        cmocka_unit_test(inlined_code_is_named_and_stays_in_the_self_time_of_its_function),
        cmocka_unit_test(parts_by_time_and_thread_have_their_counts_and_samples),
        cmocka_unit_test(the_figures_of_any_run_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, forget);
}
