#include "top/tally.h"

#include "support/test.h"

enum {
    OUTER,
    INNER,
    BRIEF,
    FUNCTIONS
};

/* A tick is a millisecond. */
#define MS 1000000
static const struct cost free_probes = {.tick_ns = MS};

static struct trace_function known[FUNCTIONS] = {[BRIEF].flags = FUNCTION_BRIEF};
static const struct trace trace = {.described.functions = {.items = known, .count = FUNCTIONS}};

struct scripted_event {
    uint16_t symbol;
    uint8_t delta;
};

#define FEED(...) FEED_AT_COST(&free_probes, __VA_ARGS__)
#define FEED_AT_COST(cost, tally, thread, stack, start, ...)                                       \
    feed(tally, cost, (struct event_run){thread, stack, 0, 0, start},                              \
         (struct scripted_event[]){__VA_ARGS__},                                                   \
         COUNT_OF(((struct scripted_event[]){__VA_ARGS__})))

/* Each payload says that the thread has blocked. */
static void feed(struct tally *tally, const struct cost *cost, struct event_run run,
                 const struct scripted_event *events, size_t count)
{
    uint16_t symbols[8];
    uint8_t deltas[8];
    auto_vector buffer operands = {0};
    for (run.events = 0; run.events < count; run.events++) {
        symbols[run.events] = events[run.events].symbol;
        deltas[run.events] = events[run.events].delta;
        if (events[run.events].symbol == EVENT_PAYLOAD)
            payload_write(&operands, &(struct payload){.type = PAYLOAD_BLOCKED});
    }
    struct event_block block = {.runs = &run,
                                .run_count = 1,
                                .symbols = symbols,
                                .deltas = deltas,
                                .event_count = count,
                                .operands = operands.items,
                                .operands_size = operands.count};
    struct event_cursor cursor = {0};
    event_cursor_start(&cursor, &trace, WHOLE_TRACE);
    event_cursor_feed_block(&cursor, &block);
    tally_events(tally, &cursor, cost);
    event_cursor_free(&cursor);
}

static void close_at(struct tally *tally, uint64_t now, const struct cost *cost, uint32_t flags)
{
    struct trace_function functions[FUNCTIONS] = {[INNER].flags = flags};
    tally_close_interval(tally, now, now, cost,
                         &(struct descriptions){.functions.items = functions});
}

static struct snapshot_row row(const struct tally *tally, uint32_t function)
{
    return tally->functions.items[function].row;
}

TEST(self_time_leaves_out_children_pauses_and_probes)
{
    struct tally tally = {0};
    FEED(&tally, 0, 0, 0, {EVENT_ENTER + OUTER, 0}, {EVENT_ENTER + INNER, 10}, {EVENT_RETURN, 20},
         {EVENT_PAUSE, 100}, {EVENT_RETURN, 5});
    close_at(&tally, 1000, &(struct cost){MS, .inner_ns = 1, .outer_ns = 2}, 0);
    assert_int_equal(row(&tally, OUTER).self_ns, 15 * MS - 3);
    assert_int_equal(row(&tally, INNER).self_ns, 20 * MS - 1);
    assert_int_equal(row(&tally, OUTER).p99_ns, 35 * MS);
    tally_free(&tally);
}

TEST(a_brief_call_costs_its_caller_one_read_of_the_clock)
{
    struct tally tally = {0};
    const struct cost cost = {MS, .inner_ns = 10, .outer_ns = 30};
    for (uint64_t start = 0; start < 200; start += 100) {
        FEED_AT_COST(&cost, &tally, 0, 0, start, {EVENT_ENTER + OUTER, 0}, {EVENT_ENTER + BRIEF, 1},
                     {EVENT_RETURN, 0}, {EVENT_ENTER + INNER, 1}, {EVENT_RETURN, 1},
                     {EVENT_RETURN, 1});
        close_at(&tally, start + 100, &cost, 0);
        assert_int_equal(row(&tally, OUTER).max_ns, 4 * MS - 10 - 20 - 40);
        assert_int_equal(row(&tally, BRIEF).calls, 1);
    }
    tally_free(&tally);
}

TEST(an_open_call_is_charged_in_each_interval_and_only_once)
{
    struct tally tally = {0};
    FEED(&tally, 0, 0, 0, {EVENT_ENTER + OUTER, 0});
    close_at(&tally, 100, &free_probes, 0);
    assert_int_equal(row(&tally, OUTER).self_ns, 100 * MS);
    assert_false(row(&tally, OUTER).has_durations);
    FEED(&tally, 0, 0, 0, {EVENT_PAYLOAD, 130});
    close_at(&tally, 200, &free_probes, 0);
    assert_int_equal(row(&tally, OUTER).self_ns, 30 * MS);
    assert_int_equal(row(&tally, OUTER).off_cpu_ns, 70 * MS);
    FEED(&tally, 0, 0, 130, {EVENT_RETURN, 80});
    close_at(&tally, 300, &free_probes, 0);
    assert_int_equal(row(&tally, OUTER).off_cpu_ns, 10 * MS);
    assert_int_equal(row(&tally, OUTER).max_ns, 210 * MS);
    assert_int_equal(row(&tally, OUTER).calls, 0);
    assert_int_equal(row(&tally, OUTER).all_calls, 1);
    tally_free(&tally);
}

TEST(what_late_events_disprove_is_taken_back)
{
    struct tally tally = {0};
    struct trace_function functions[FUNCTIONS] = {0};
    FEED(&tally, 0, 0, 0, {EVENT_ENTER + OUTER, 0});
    tally_close_interval(&tally, 100, 40, &free_probes,
                         &(struct descriptions){.functions.items = functions});
    assert_int_equal(row(&tally, OUTER).self_ns, 40 * MS);
    FEED(&tally, 0, 0, 0, {EVENT_RETURN, 10});
    close_at(&tally, 200, &free_probes, 0);
    assert_int_equal(row(&tally, OUTER).self_ns, 0);
    FEED(&tally, 0, 0, 200, {EVENT_ENTER + OUTER, 0}, {EVENT_RETURN, 50});
    close_at(&tally, 300, &free_probes, 0);
    assert_int_equal(row(&tally, OUTER).self_ns, 20 * MS);
    tally_free(&tally);
}

TEST(a_suspended_coroutine_takes_no_time)
{
    struct tally tally = {0};
    FEED(&tally, 0, 1, 0, {EVENT_ENTER + INNER, 0});
    FEED(&tally, 0, 0, 10, {EVENT_ENTER + OUTER, 0});
    FEED(&tally, 1, 1, 500, {EVENT_RETURN, 7});
    close_at(&tally, 1000, &free_probes, 0);
    assert_int_equal(row(&tally, INNER).self_ns, 17 * MS);
    assert_int_equal(row(&tally, INNER).mean_ns, 17 * MS);
    assert_int_equal(row(&tally, OUTER).self_ns, 990 * MS);
    tally_free(&tally);
}

TEST(only_a_muted_function_keeps_its_last_durations)
{
    struct tally tally = {0};
    FEED(&tally, 0, 0, 0, {EVENT_ENTER + OUTER, 0}, {EVENT_ENTER + INNER, 1}, {EVENT_RETURN, 2},
         {EVENT_ENTER + INNER, 1}, {EVENT_INFERRED, 50}, {EVENT_RETURN, 1});
    close_at(&tally, 100, &free_probes, FUNCTION_MUTED);
    close_at(&tally, 200, &free_probes, FUNCTION_MUTED);
    assert_false(row(&tally, OUTER).has_durations);
    assert_true(row(&tally, INNER).is_muted);
    assert_int_equal(row(&tally, INNER).max_ns, 2 * MS);
    tally_free(&tally);
}

TEST(threads_that_have_ended_leave_nothing)
{
    struct tally tally = {0};
    for (uint32_t thread = 0; thread < 1000; thread++)
        FEED(&tally, thread, 0, thread, {EVENT_ENTER + OUTER, 0}, {EVENT_CUT, 1});
    assert_int_equal(tally.occupied.count, 0);
    assert_int_equal(tally.stacks.count, 1);
    tally_free(&tally);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(self_time_leaves_out_children_pauses_and_probes),
        cmocka_unit_test(a_brief_call_costs_its_caller_one_read_of_the_clock),
        cmocka_unit_test(an_open_call_is_charged_in_each_interval_and_only_once),
        cmocka_unit_test(what_late_events_disprove_is_taken_back),
        cmocka_unit_test(a_suspended_coroutine_takes_no_time),
        cmocka_unit_test(only_a_muted_function_keeps_its_last_durations),
        cmocka_unit_test(threads_that_have_ended_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
