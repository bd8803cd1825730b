#include "source/timebase.h"

#include "support/test.h"

/* A counter of 2 GHz, with a tick of 1 microsecond. */
#define CYCLES_PER_NS 2
#define MS_NS 1000000LL
#define MS_CYCLES (CYCLES_PER_NS * MS_NS)
#define MS_TICKS 1000
#define HOUR_CYCLES (3600000 * MS_CYCLES)
#define START_CYCLES (100 * HOUR_CYCLES)

static struct clock_pair at(int64_t ms, int64_t jump)
{
    return (struct clock_pair){START_CYCLES + ms * MS_CYCLES + jump, 5000 * MS_NS + ms * MS_NS};
}

static struct timebase running_for(int64_t ms)
{
    const uint64_t tick = MS_CYCLES / MS_TICKS;
    return (struct timebase){.origin = START_CYCLES - tick / 2,
                             .cycles_per_tick = tick,
                             .reciprocal = UINT64_MAX / tick + 1,
                             .first = at(0, 0),
                             .checked = at(ms, 0)};
}

static bool says(const struct timebase *timebase, uint64_t faults, const char *words)
{
    struct notes notes = NO_NOTES;
    bool does = false;
    timebase_tell(timebase, faults, &notes);
    vector_each (note, &notes.list)
        does |= strstr(note->text, words) != NULL;
    note_list_free(&notes.list);
    return does;
}

/* In a suspend the counter runs on, or starts again from 0. */
TEST(events_on_both_sides_of_a_jump_have_their_true_times)
{
    const int64_t jumps[] = {50 * MS_CYCLES,   2000 * MS_CYCLES, 9 * HOUR_CYCLES,
                             30 * HOUR_CYCLES, -50 * MS_CYCLES,  -START_CYCLES};
    for (size_t i = 0; i < COUNT_OF(jumps); i++) {
        struct timebase timebase = running_for(1000);
        assert_int_equal(timebase_at(&timebase, at(1004, jumps[i])), 1004 * MS_TICKS);
        assert_int_equal(timebase_tick(&timebase, at(995, 0).cycles), 995 * MS_TICKS);
        assert_int_equal(timebase_tick(&timebase, at(1001, 0).cycles), 1001 * MS_TICKS);
        assert_int_equal(timebase_tick(&timebase, at(1003, jumps[i]).cycles), 1003 * MS_TICKS);
        assert_int_equal(timebase_at(&timebase, at(9000, jumps[i])), 9000 * MS_TICKS);
        assert_int_equal(timebase.checked.cycles - timebase.first.cycles, 9000 * MS_CYCLES);
        assert_int_equal(timebase.jumps, 1);
    }
}

TEST(a_slewed_clock_and_a_long_wait_are_no_jumps)
{
    struct timebase timebase = running_for(1000);
    timebase_at(&timebase, at(2000, 80 * MS_CYCLES));
    timebase_at(&timebase, at(3600000, 0));
    assert_int_equal(timebase.jumps, 0);
}

TEST(a_counter_that_jumps_or_goes_back_is_noted)
{
    struct timebase timebase;
    timebase_start(&timebase);
    assert_false(says(&timebase, 0, "jumped") || says(&timebase, 0, "went back"));
    assert_true(says(&timebase, 3, "went back or ran ahead in 3"));
    timebase.first.cycles -= HOUR_CYCLES;
    timebase.checked.cycles -= HOUR_CYCLES;
    timebase_now(&timebase);
    assert_true(says(&timebase, 0, "jumped 1 time"));
    timebase.first_asleep_ns -= 7000 * MS_NS;
    assert_true(says(&timebase, 0, "suspended for 7.0s"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_on_both_sides_of_a_jump_have_their_true_times),
        cmocka_unit_test(a_slewed_clock_and_a_long_wait_are_no_jumps),
        cmocka_unit_test(a_counter_that_jumps_or_goes_back_is_noted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
