#include "analysis/comparison.h"
#include "support/recording.h"
#include "support/test.h"

#define MS UINT64_C(1000000)

/* Of one function, whose probes took ten times as long as it seems to have. */
static bool is_finding(uint64_t calls_after, uint64_t self_ns_after)
{
    auto_recording struct recording recording = recording_of("f( )");
    auto_trace struct trace *trace = recording_open(&recording);
    struct function_profile rows[SIDES] = {{.calls = 26000000, .self_ns = 50 * MS},
                                           {.calls = calls_after, .self_ns = self_ns_after}};
    struct profile profiles[SIDES];
    struct compared_trace sides[SIDES];
    const uint32_t group = 0;
    for (enum side side = 0; side < SIDES; side++) {
        rows[side].probe_ns = 20 * rows[side].calls;
        profiles[side] = (struct profile){.functions = {&rows[side], 1, 1}};
        sides[side] = (struct compared_trace){trace, &profiles[side], &group};
    }
    struct comparison comparison = compare_profiles(sides, 1);
    vector_free(&comparison.changes);
    return comparison.whole.is_finding;
}

TEST(a_time_that_is_mostly_probes_has_changed_only_if_its_calls_prove_it)
{
    assert_false(is_finding(26000000, MS));
    assert_true(is_finding(50000, MS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_time_that_is_mostly_probes_has_changed_only_if_its_calls_prove_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
