#include <stdio.h>

#include "record/drain/nesting.h"
#include "support/test.h"

#define MAIN_STACK 0x7ffd00000000
#define OTHER_STACK 0x500000000000
#define FUNCTION_BYTES 16
#define CYCLES_PER_TICK 26

struct fixture {
    struct nesting nesting;
    struct nested_thread thread;
    struct idle_stacks idle;
    uint64_t cycles;
    uint32_t numbers[26]; /* of the functions, by their id in the trace */
};

static bool introduce(void *context, uint32_t number, uint32_t id)
{
    struct fixture *fixture = context;
    if (number >= COUNT_OF(fixture->numbers))
        return false;
    fixture->numbers[id] = number;
    return true;
}

static bool find_entry(void *context, uint32_t number, uint64_t *address)
{
    (void)context;
    *address = (uint64_t)number * FUNCTION_BYTES;
    return true;
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = allocate(1, sizeof *fixture);
    encoder_init(&fixture->nesting.encoder, NULL);
    fixture->nesting.timebase = (struct timebase){.cycles_per_tick = CYCLES_PER_TICK,
                                                  .reciprocal = UINT64_MAX / CYCLES_PER_TICK + 1};
    fixture->nesting.introduce = introduce;
    fixture->nesting.find_entry = find_entry;
    fixture->nesting.context = fixture;
    fixture->thread.idle = &fixture->idle;
    nesting_begin(&fixture->nesting, &fixture->thread, NULL, 0);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    nesting_end(&fixture->nesting, &fixture->thread, EVENT_CUT, true, 0);
    nesting_free(&fixture->nesting);
    free(fixture);
    return 0;
}

static void feed(struct fixture *fixture, uint32_t site, uint64_t stack)
{
    fixture->cycles += CYCLES_PER_TICK;
    struct raw_event event = {stack, fixture->cycles & 0xffff, fixture->cycles >> 16, site};
    if (!nesting_take(&fixture->nesting, &fixture->thread, &event, 1))
        nesting_change_stack(&fixture->nesting, &fixture->thread, &event);
}

static void enter(struct fixture *fixture, char function, uint64_t stack)
{
    feed(fixture, SITE(SITE_ENTER, function - 'a'), stack);
}

static void leave(struct fixture *fixture, char function, uint64_t stack)
{
    feed(fixture, SITE(SITE_EXIT, function - 'a'), stack);
}

static void mark(struct fixture *fixture, enum mark kind, uint64_t stack)
{
    feed(fixture, SITE(SITE_MARK, kind), stack);
}

static void jump(struct fixture *fixture, char to, uint64_t stack)
{
    feed(fixture, MARK_SITE(MARK_TAIL_CALL, (to - 'a') * FUNCTION_BYTES), stack);
}

static void change_stack(struct fixture *fixture, uint64_t from, enum mark kind, uint64_t to)
{
    mark(fixture, MARK_LEAVE, from);
    mark(fixture, kind, to);
}

/* As a reader gets it. */
static unsigned symbol_at(const struct fixture *fixture, size_t at)
{
    unsigned symbol = fixture->nesting.encoder.symbols[at];
    return symbol == EVENT_AT_ONCE ? EVENT_RETURN : symbol;
}

/* A letter is a call; `)`, `U` and `I` a return, an unwinding and an inferred end; a digit a switch
 * to that stack; and `P` and `L` a pause and a loss. */
static void assert_events(const struct fixture *fixture, const char *expected)
{
    const struct encoder *encoder = &fixture->nesting.encoder;
    auto_vector buffer text = {0};
    size_t at = 0;
    uint32_t stack = 0;
    vector_each (run, &encoder->runs) {
        if (run->stack != stack)
            vector_push(&text, '0' + run->stack);
        stack = run->stack;
        for (size_t end = run == vector_last(&encoder->runs) ? encoder->count : at + run->events;
             at < end; at++) {
            unsigned symbol = symbol_at(fixture, at);
            vector_push(&text, symbol >= EVENT_ENTER ? 'a' + fixture->numbers[symbol - EVENT_ENTER]
                                                     : (uint8_t) ")UIC??PL"[symbol]);
        }
    }
    vector_push(&text, 0);
    assert_string_equal((char *)text.items, expected);
}

#define NESTING_TEST(name)                                                                         \
    static void name(struct fixture *f);                                                           \
    static void name##_run(void **state)                                                           \
    {                                                                                              \
        name(*state);                                                                              \
    }                                                                                              \
    static void name(struct fixture *f)
#define RUN(name)                                                                                  \
    {                                                                                              \
#name, name##_run, set_up, tear_down, NULL                                                 \
    }

NESTING_TEST(tail_call_keeps_the_caller_open)
{
    enter(f, 'a', MAIN_STACK);
    enter(f, 'b', MAIN_STACK - 32);
    jump(f, 'c', MAIN_STACK - 32);
    enter(f, 'c', MAIN_STACK - 32);
    jump(f, 'd', MAIN_STACK - 32);
    leave(f, 'd', MAIN_STACK - 32); /* which has no entry probe */
    enter(f, 'c', MAIN_STACK - 32);
    leave(f, 'c', MAIN_STACK - 32);
    leave(f, 'a', MAIN_STACK);
    assert_events(f, "abc))c))");
    assert_int_equal(f->nesting.encoder.calls, 4);
}

NESTING_TEST(chain_of_tail_calls_nests_no_deeper_once_it_loops)
{
    enter(f, 'a', MAIN_STACK);
    for (const char *to = "bcbdc"; *to; to++) {
        jump(f, *to, MAIN_STACK);
        enter(f, *to, MAIN_STACK);
    }
    leave(f, 'c', MAIN_STACK);
    assert_events(f, "abc))b)d)c))");
}

NESTING_TEST(tail_call_whose_return_is_unseen_adopts_no_later_call)
{
    enter(f, 'a', MAIN_STACK);
    enter(f, 'b', MAIN_STACK - 32);
    jump(f, 'e', MAIN_STACK - 32);
    enter(f, 'c', MAIN_STACK - 32);
    jump(f, 'e', MAIN_STACK - 32);
    leave(f, 'd', MAIN_STACK - 32);
    leave(f, 'a', MAIN_STACK);
    assert_events(f, "abIcI)");
}

/* Mostly sound: now and then a tail call's target has no probe at its entry, or none at all. */
static void make_random_calls(struct raw_event *events, size_t count, uint64_t seed)
{
    uint64_t stack = MAIN_STACK, cycles = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t function = random_below(&seed, 6), site = SITE(SITE_ENTER, function),
                 dice = random_below(&seed, 10);
        if (i && event_is_mark(&events[i - 1], MARK_TAIL_CALL) && dice) {
            site = SITE(dice > 2 ? SITE_ENTER : SITE_EXIT,
                        event_detail(&events[i - 1]) / FUNCTION_BYTES);
        } else if (stack == MAIN_STACK || dice < 3) {
            stack -= 32;
        } else {
            site = dice < 6 ? MARK_SITE(MARK_TAIL_CALL, function * FUNCTION_BYTES)
                            : SITE(SITE_EXIT, function);
        }
        cycles += CYCLES_PER_TICK * (1 + random_below(&seed, 9));
        events[i] = (struct raw_event){stack, cycles & 0xffff, cycles >> 16, site};
        stack += site == SITE(SITE_EXIT, site >> SITE_KIND_BITS) ? 32 : 0;
    }
}

NESTING_TEST(fast_loop_takes_tail_calls_as_the_careful_one_does)
{
    static struct raw_event events[5000];
    make_random_calls(events, COUNT_OF(events), 1);
    void *state;
    set_up(&state);
    struct fixture *careful = state;
    nesting_take(&f->nesting, &f->thread, events, COUNT_OF(events));
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        vector_each (symbol, &careful->nesting.symbols)
            *symbol = 0;
        nesting_take(&careful->nesting, &careful->thread, events + i, 1);
    }
    const struct encoder *got = &f->nesting.encoder, *wanted = &careful->nesting.encoder;
    assert_int_equal(got->count, wanted->count);
    assert_int_equal(got->calls, wanted->calls);
    assert_memory_equal(got->deltas, wanted->deltas, got->count);
    size_t chained = 0;
    for (size_t at = 0; at < got->count; at++) {
        assert_int_equal(symbol_at(f, at), wanted->symbols[at]);
        chained += got->symbols[at] == EVENT_AT_ONCE;
    }
    assert_true(chained > 100);
    tear_down(&state);
}

NESTING_TEST(missed_exit_is_inferred_from_a_later_entry_or_exit)
{
    enter(f, 'a', MAIN_STACK);
    enter(f, 'b', MAIN_STACK - 32);
    enter(f, 'c', MAIN_STACK - 32);
    leave(f, 'a', MAIN_STACK);
    assert_events(f, "abIcI)");
    assert_int_equal(f->nesting.inferred_ends, 2);
}

NESTING_TEST(ret_that_is_a_jump_ends_nothing)
{
    enter(f, 'a', MAIN_STACK);
    leave(f, 'a', MAIN_STACK - 16);
    enter(f, 'b', MAIN_STACK - 16);
    assert_events(f, "ab");
}

NESTING_TEST(longjmp_unwinds_the_frames_below_its_landing)
{
    enter(f, 'a', MAIN_STACK);
    enter(f, 'b', MAIN_STACK - 32);
    enter(f, 'c', MAIN_STACK - (2 << 20));
    change_stack(f, MAIN_STACK - (3 << 20), MARK_UNWIND_JUMP, MAIN_STACK - 24);
    enter(f, 'd', MAIN_STACK - 4096);
    assert_events(f, "abcUUd");
}

NESTING_TEST(way_out_that_loaded_no_stack_pointer_is_a_plain_return)
{
    enter(f, 'a', MAIN_STACK);
    enter(f, 'b', MAIN_STACK - 32);
    mark(f, MARK_SWAP_JUMP, MAIN_STACK - 8000);
    mark(f, MARK_SWAP_RETURN, MAIN_STACK - 32);
    assert_events(f, "ab)");
}

NESTING_TEST(each_coroutine_keeps_its_own_frames)
{
    enter(f, 'a', MAIN_STACK);
    enter(f, 's', MAIN_STACK - 32);
    change_stack(f, MAIN_STACK - 80, MARK_SWAP_RETURN, OTHER_STACK - 8);
    enter(f, 'b', OTHER_STACK);
    enter(f, 's', OTHER_STACK - 32);
    change_stack(f, OTHER_STACK - 80, MARK_SWAP_RETURN, MAIN_STACK - 32);
    enter(f, 's', MAIN_STACK - 32);
    change_stack(f, MAIN_STACK - 80, MARK_SWAP_RETURN, OTHER_STACK - 32);
    enter(f, 'c', OTHER_STACK - 32);
    assert_events(f, "as1bs0)s1)c");
}

NESTING_TEST(handler_on_a_higher_stack_nests_under_what_it_interrupted)
{
    enter(f, 'a', MAIN_STACK);
    enter(f, 'b', MAIN_STACK - 65536);
    mark(f, MARK_SIGNAL, MAIN_STACK - 65600);
    enter(f, 'h', MAIN_STACK - 4096);
    change_stack(f, MAIN_STACK - 4200, MARK_UNWIND_JUMP, MAIN_STACK - 65560);
    enter(f, 'c', MAIN_STACK - 65568);
    assert_events(f, "abhUc");
    assert_int_equal(stack_depth(f->thread.stack), 3);
}

NESTING_TEST(event_of_no_known_function_is_counted_as_lost)
{
    feed(f, SITE(SITE_ENTER, 1000), MAIN_STACK);
    mark(f, 1000, MAIN_STACK);
    assert_events(f, "LL");
    assert_int_equal(f->nesting.encoder.lost_events, 2);
}

NESTING_TEST(time_adds_up_over_short_and_long_gaps)
{
    for (uint64_t gap = 1; gap < 1ULL << 40; gap *= 3) {
        f->cycles += gap;
        enter(f, 'a', MAIN_STACK);
        leave(f, 'a', MAIN_STACK);
        assert_int_equal(f->thread.now, f->cycles / CYCLES_PER_TICK);
    }
}

NESTING_TEST(wait_for_the_recorder_is_kept_apart)
{
    enter(f, 'a', MAIN_STACK);
    f->cycles += 1000ULL * CYCLES_PER_TICK;
    mark(f, MARK_PAUSE, 900ULL * CYCLES_PER_TICK);
    assert_events(f, "aP");
    assert_int_equal(vector_last(&f->nesting.encoder.runs)->start, f->thread.now - 900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN(tail_call_keeps_the_caller_open),
        RUN(chain_of_tail_calls_nests_no_deeper_once_it_loops),
        RUN(tail_call_whose_return_is_unseen_adopts_no_later_call),
        RUN(fast_loop_takes_tail_calls_as_the_careful_one_does),
        RUN(missed_exit_is_inferred_from_a_later_entry_or_exit),
        RUN(ret_that_is_a_jump_ends_nothing),
        RUN(longjmp_unwinds_the_frames_below_its_landing),
        RUN(way_out_that_loaded_no_stack_pointer_is_a_plain_return),
        RUN(each_coroutine_keeps_its_own_frames),
        RUN(handler_on_a_higher_stack_nests_under_what_it_interrupted),
        RUN(event_of_no_known_function_is_counted_as_lost),
        RUN(time_adds_up_over_short_and_long_gaps),
        RUN(wait_for_the_recorder_is_kept_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
