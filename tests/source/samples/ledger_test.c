#include "source/samples/ledger.h"
#include "support/test.h"

#define STEP_NS 100

static struct ledger ledger;
static uint64_t now;

/* A look for each letter, which is its word. */
static void look(const char *words)
{
    for (; *words; words++)
        vector_push(&ledger.open,
                    (struct look){.ns = now += STEP_NS, .where = *words, .span_ns = STEP_NS});
}

static uint64_t time_at(char word, bool is_waiting)
{
    uint64_t ns = 0;
    vector_each (each, &ledger.settled)
        ns += each->where == (uint64_t)word && each->is_waiting == is_waiting ? each->span_ns : 0;
    return ns;
}

static int forget(void **state __attribute__((unused)))
{
    ledger_free(&ledger);
    ledger = (struct ledger){0};
    return 0;
}

TEST(a_word_that_stays_is_work_only_as_far_as_cpu_time_has_risen)
{
    look("wwwwwwaaab");
    ledger_settle_run(&ledger, 3 * STEP_NS + 20, true);
    assert_int_equal(time_at('w', true), 6 * STEP_NS);
    assert_int_equal(time_at('w', false), 0);
    assert_int_equal(time_at('a', false), 240);
    assert_int_equal(time_at('b', false), 80);
}

TEST(the_place_where_a_thread_has_blocked_gets_none_of_its_run)
{
    look("aaw");
    ledger_settle_run(&ledger, 2 * STEP_NS, false);
    assert_int_equal(time_at('a', false), 2 * STEP_NS);
    assert_int_equal(time_at('w', false), 0);
    assert_int_equal(time_at('w', true), STEP_NS);
}

TEST(runs_between_looks_go_to_the_next_look_that_meets_one)
{
    for (int i = 0; i < 4; i++) {
        look("ww");
        ledger_settle_run(&ledger, 20, false);
    }
    look("a");
    ledger_settle_run(&ledger, 20, true);
    assert_int_equal(time_at('a', false), 5 * 20);
    assert_int_equal(time_at('w', false), 0);
    assert_int_equal(time_at('w', true), 8 * STEP_NS - 4 * 20);
    assert_int_equal(ledger.settled.count, 2);
}

TEST(a_thread_that_has_ended_ran_since_its_word_changed)
{
    look("wwwab");
    assert_int_equal(ledger_settle_end(&ledger, false), 2 * STEP_NS);
    assert_int_equal(time_at('w', true), 3 * STEP_NS);
    look("cc");
    assert_int_equal(ledger_settle_end(&ledger, true), 2 * STEP_NS);
}

TEST(no_cpu_time_is_lost_or_invented)
{
    uint64_t seed = 1, told_ns = 0;
    for (int i = 0; i < 1000; i++) {
        look(&"aaaaaaaa"[random_below(&seed, 8)]);
        uint64_t cpu_ns = random_below(&seed, 10 * STEP_NS);
        told_ns += cpu_ns;
        ledger_settle_run(&ledger, cpu_ns, random_below(&seed, 2));
        assert_int_equal(time_at('a', false) + ledger.carried_ns, told_ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_word_that_stays_is_work_only_as_far_as_cpu_time_has_risen,
                                  forget),
        cmocka_unit_test_teardown(the_place_where_a_thread_has_blocked_gets_none_of_its_run,
                                  forget),
        cmocka_unit_test_teardown(runs_between_looks_go_to_the_next_look_that_meets_one, forget),
        cmocka_unit_test_teardown(a_thread_that_has_ended_ran_since_its_word_changed, forget),
        cmocka_unit_test_teardown(no_cpu_time_is_lost_or_invented, forget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
