/* PLAN_SEEDS=100000 tries more programs than the default. */
#include "plan/random_program.h"
#include "plan/subject.h"

#define QUICK_SEEDS 1500

static uint64_t current_seed;

static uint64_t seed_count(void)
{
    const char *count = getenv("PLAN_SEEDS");
    return count ? strtoull(count, NULL, 10) : QUICK_SEEDS;
}

static int name_failing_seed(__attribute__((unused)) void **state)
{
    if (current_seed < seed_count())
        print_message("with seed %lu\n", current_seed);
    return 0;
}

TEST(patched_programs_compute_the_same_and_report_their_calls)
{
    size_t doors[DOOR_COUNT] = {0}, functions = 0, full = 0;
    for (current_seed = 0; current_seed < seed_count(); current_seed++) {
        SUBJECT subject = subject_of(random_program(current_seed));
        assert_traces(&subject);
        vector_each (move, &subject.plan.moves)
            doors[move->door]++;
        functions += subject.plan.functions.count;
        vector_each (function, &subject.plan.functions)
            full += function->reason == REASON_NONE;
    }
    /* These programs are far tighter than real ones. Still, a planner that refused everything must
     * not pass. */
    assert_true(full > functions * 4 / 5);
    for (enum door door = DOOR_NONE; door <= DOOR_RETARGET; door++)
        assert_true(doors[door] > 0 || door == DOOR_SLED);
}

TEST(any_choice_of_functions_can_be_patched_alone)
{
    for (current_seed = 0; current_seed < seed_count(); current_seed++) {
        SUBJECT subject = subject_of(random_program(current_seed));
        auto_free bool *selected = allocate(subject.plan.functions.count, sizeof *selected);
        uint64_t seed = current_seed;
        for (size_t i = 0; i < subject.plan.functions.count; i++)
            selected[i] = random_below(&seed, 2);
        assert_traces_selection(&subject, selected, seed);
    }
}

TEST(adaptive_probes_that_time_every_call_report_it)
{
    for (current_seed = 0; current_seed < seed_count(); current_seed++) {
        SUBJECT subject = subject_with(random_program(current_seed),
                                       &(struct plan_options){.widens_entries = current_seed % 3});
        subject.kind = PROBE_KIND_ADAPTIVE;
        subject.locates = current_seed % 2;
        assert_traces_selection(&subject, NULL, current_seed % 12);
    }
}

/* With every other seed, of only some of the functions. */
static void check_blocks(bool is_counted)
{
    size_t wanted_count = 0, refused = 0, calls_in_place = 0;
    for (current_seed = 0; current_seed < seed_count(); current_seed++) {
        bool wanted[RANDOM_MOST_FUNCTIONS];
        uint64_t seed = current_seed;
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            wanted[i] = current_seed % 2 || random_below(&seed, 2);
        SUBJECT subject =
            subject_with(random_program(current_seed),
                         &(struct plan_options){.omits_exits = is_counted,
                                                .wants_blocks = wanted,
                                                .wants_blocks_count = COUNT_OF(wanted)});
        assert_traces_selection(&subject, NULL, random_below(&seed, 12));
        for (size_t i = 0; i < MIN(subject.plan.functions.count, COUNT_OF(wanted)); i++) {
            enum block_refusal refusal = subject.plan.functions.items[i].block_refusal;
            assert_int_not_equal(refusal, REFUSAL_UNVERIFIED);
            wanted_count += wanted[i];
            refused += refusal != REFUSAL_NONE;
        }
        vector_each (move, &subject.plan.moves)
            calls_in_place += move->door == DOOR_IN_PLACE;
    }
    assert_true(refused < wanted_count / 3 && calls_in_place);
}

TEST(probes_report_every_block_in_order)
{
    check_blocks(false);
}

TEST(probes_count_every_block_and_call)
{
    check_blocks(true);
}

TEST(calls_and_returns_pair_up_as_a_shadow_stack_demands)
{
    size_t call_doors = 0;
    for (current_seed = 0; current_seed < seed_count() / 3; current_seed++) {
        bool wanted[RANDOM_MOST_FUNCTIONS];
        memset(wanted, current_seed % 2, sizeof wanted);
        SUBJECT subject = subject_with(
            random_program(current_seed),
            &(struct plan_options){.wants_blocks = wanted, .wants_blocks_count = COUNT_OF(wanted)});
        subject.keeps_shadow_stack = true;
        subject.locates = current_seed % 3 == 1;
        subject.kind = current_seed % 3 ? PROBE_KIND_ADAPTIVE : PROBE_KIND_TIMED;
        assert_traces_selection(&subject, NULL, current_seed % 12);
        vector_each (move, &subject.plan.moves)
            call_doors += move->door == DOOR_CALL;
    }
    assert_true(call_doors > 0);
    current_seed = seed_count();
}

TEST(plan_depends_only_on_the_file)
{
    for (current_seed = 0; current_seed < seed_count(); current_seed++) {
        SUBJECT first = subject_of(random_program(current_seed));
        SUBJECT second = subject_of(random_program(current_seed));
        assert_int_equal(first.plan.moves.count, second.plan.moves.count);
        assert_memory_equal(first.plan.moves.items, second.plan.moves.items,
                            first.plan.moves.count * sizeof(struct move));
        assert_memory_equal(first.plan.functions.items, second.plan.functions.items,
                            first.plan.functions.count * sizeof(struct plan_function));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(patched_programs_compute_the_same_and_report_their_calls,
                                  name_failing_seed),
        cmocka_unit_test_teardown(any_choice_of_functions_can_be_patched_alone, name_failing_seed),
        cmocka_unit_test_teardown(adaptive_probes_that_time_every_call_report_it,
                                  name_failing_seed),
        cmocka_unit_test_teardown(probes_report_every_block_in_order, name_failing_seed),
        cmocka_unit_test_teardown(probes_count_every_block_and_call, name_failing_seed),
        cmocka_unit_test_teardown(calls_and_returns_pair_up_as_a_shadow_stack_demands,
                                  name_failing_seed),
        cmocka_unit_test_teardown(plan_depends_only_on_the_file, name_failing_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
