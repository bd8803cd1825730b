/* The verdicts on many made-up sets of runs, whose true growth and noise are known. */
#include <math.h>

#include "analysis/growth.h"
#include "support/test.h"

#define LIMIT 0.05
#define CHECKS 1000

struct machine {
    double deviation; /* the true one */
    double assumed;   /* what each run tells of itself */
    uint32_t one_in;  /* of the runs takes twice as long; or 0 */
};

static const struct machine quiet = {0.01, 0.015, 0};
static const struct machine busy = {0.1, 0.1, 0};
static const struct machine noisier_than_it_seems = {0.1, 0.015, 0};
static const struct machine hiccuping = {0.01, 0.015, 30};

struct tally {
    int passed, failed, inconclusive;
};

/* The sum of twelve even draws is close to normal, with a deviation of 1. */
static double random_normal(uint64_t *seed)
{
    double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += random_below(seed, 1 << 20) / (double)(1 << 20) - 0.5;
    return sum;
}

static struct tally check_often(struct machine machine, int count, double growth)
{
    struct tally tally = {0};
    uint64_t seed = 1;
    for (int check = 0; check < CHECKS; check++) {
        run_list runs[SIDES] = {0};
        for (int i = 0; i < SIDES * count; i++) {
            double ns = 1e9 * exp(machine.deviation * random_normal(&seed));
            ns *= machine.one_in && !random_below(&seed, machine.one_in) ? 2 : 1;
            vector_push(&runs[i % SIDES], (struct run_figures){.ns = ns * (1 + i % SIDES * growth),
                                                               .deviation = machine.assumed});
        }
        struct time_growth found = growth_between(runs, MEASURE_CPU);
        enum verdict verdict = growth_verdict(&found, LIMIT);
        tally.passed += verdict == VERDICT_PASSED;
        tally.failed += verdict == VERDICT_FAILED;
        tally.inconclusive += verdict == VERDICT_INCONCLUSIVE;
        for (enum side side = 0; side < SIDES; side++)
            vector_free(&runs[side]);
    }
    return tally;
}

TEST(a_quiet_machine_tells_a_tenth_more_from_the_same_with_any_number_of_runs)
{
    for (int count = 1; count <= 6; count++) {
        assert_in_range(check_often(quiet, count, 0).passed, 990, CHECKS);
        assert_in_range(check_often(quiet, count, 0.1).failed, 990, CHECKS);
    }
}

TEST(a_busy_machine_never_passes_half_as_much_again_and_seldom_blames_the_same)
{
    for (int count = 1; count <= 6; count++) {
        assert_int_equal(check_often(busy, count, 0.5).passed, 0);
        assert_in_range(check_often(busy, count, 0).failed, 0, 25);
    }
    assert_in_range(check_often(busy, 1, 0).inconclusive, 900, CHECKS);
}

TEST(enough_runs_overcome_a_busy_machine)
{
    assert_in_range(check_often(busy, 5, 0.5).failed, 950, CHECKS);
    assert_in_range(check_often(busy, 80, 0).passed, 950, CHECKS);
}

TEST(three_runs_show_noise_that_one_run_cannot)
{
    assert_in_range(check_often(noisier_than_it_seems, 3, 0).failed, 0, 25);
    assert_in_range(check_often(noisier_than_it_seems, 3, 0.1).passed, 0, 25);
}

TEST(five_runs_outvote_a_hiccup)
{
    assert_in_range(check_often(hiccuping, 5, 0).passed, 950, CHECKS);
    assert_in_range(check_often(hiccuping, 5, 0.1).failed, 950, CHECKS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quiet_machine_tells_a_tenth_more_from_the_same_with_any_number_of_runs),
        cmocka_unit_test(a_busy_machine_never_passes_half_as_much_again_and_seldom_blames_the_same),
        cmocka_unit_test(enough_runs_overcome_a_busy_machine),
        cmocka_unit_test(three_runs_show_noise_that_one_run_cannot),
        cmocka_unit_test(five_runs_outvote_a_hiccup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
