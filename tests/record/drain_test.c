#include "record/scribbling.h"
#include "support/test.h"

enum {
    SEEDS = 300,
    SCRIPT_BYTES = 200,
};

/* A script's first byte chooses the options. */
#define PLAIN 0
#define CALLS(count) 0, 0, (count)
#define WAIT 3
#define ZERO_THE_FIRST_PAGE 5, 0, 0, 12, 0, 0, 0
#define MOVE_POSITION(chunk, event) 6, (chunk)-1, (event)

#define PLAY(...) play((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static struct scribbled play(const uint8_t *script, size_t size)
{
    struct scribbled outcome;
    assert_succeeds(scribble(script, size, &outcome));
    return outcome;
}

TEST(an_honest_program_has_every_call)
{
    struct scribbled outcome = PLAY(PLAIN, CALLS(200), WAIT, CALLS(100));
    assert_int_equal(outcome.calls_recorded, 300);
    assert_false(outcome.is_said_to_be_garbled);
}

TEST(a_zeroed_first_page_ends_the_recording_and_keeps_what_came_before)
{
    struct scribbled outcome = PLAY(PLAIN, CALLS(200), WAIT, ZERO_THE_FIRST_PAGE, WAIT, CALLS(100));
    assert_int_equal(outcome.calls_recorded, 200);
    assert_true(outcome.is_said_to_be_garbled);
}

TEST(events_that_were_read_or_never_written_are_no_calls)
{
    struct scribbled back = PLAY(PLAIN, CALLS(200), WAIT, MOVE_POSITION(2, 60));
    struct scribbled ahead = PLAY(PLAIN, CALLS(10), WAIT, MOVE_POSITION(1, 60));
    assert_int_equal(back.calls_recorded, 200);
    assert_int_equal(ahead.calls_recorded, 10);
    assert_true(back.is_said_to_be_garbled && ahead.is_said_to_be_garbled);
}

TEST(any_script_gives_a_sound_trace_with_no_more_calls_than_were_made)
{
    for (uint64_t number = 0; number < SEEDS; number++) {
        uint8_t script[SCRIPT_BYTES];
        uint64_t seed = number;
        for (size_t i = 0; i < sizeof script; i++)
            script[i] = random_below(&seed, UINT8_MAX + 1);
        struct scribbled outcome;
        const struct error *error = scribble(script, sizeof script, &outcome);
        if (error)
            fail_msg("seed %d: %s", (int)number, error->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_honest_program_has_every_call),
        cmocka_unit_test(a_zeroed_first_page_ends_the_recording_and_keeps_what_came_before),
        cmocka_unit_test(events_that_were_read_or_never_written_are_no_calls),
        cmocka_unit_test(any_script_gives_a_sound_trace_with_no_more_calls_than_were_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
