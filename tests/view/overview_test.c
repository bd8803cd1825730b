/* Compares what the viewer makes of blocks, each alone, with one walk of the whole trace. */
#include "analysis/profile.h"
#include "support/recording.h"
#include "support/test.h"
#include "view/timeline.h"

enum {
    FUNCTIONS = 7,
    THREADS = 3,
    STACKS = 5, /* the last two are coroutines, which any thread may run */
    MOST_DEPTH = 9,
    SEEDS = 6,
};

static uint32_t pick(uint64_t *state, uint32_t below)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 33) % below;
}

/* Blocks of all sizes, some too large to be kept whole. */
static struct recording random_recording(uint64_t state)
{
    struct recording recording = recording_start();
    recording_set_probe_cost(&recording, 3, 4);
    for (int i = 0; i < FUNCTIONS; i++)
        recording_add_function(&recording, (char[]){'f', (char)('0' + i), 0});
    uint32_t depths[STACKS] = {0}, stack_of[THREADS] = {0, 1, 2}, thread = 0;
    for (uint32_t i = THREADS; i--;)
        recording_switch(&recording, i, i);
    for (int block = 0; block < 70; block++) {
        for (uint32_t left = pick(&state, 5) ? pick(&state, 60) : 6000; left; left--) {
            recording.now += pick(&state, 200) ? pick(&state, 4) : pick(&state, 3000);
            uint32_t *depth = &depths[stack_of[thread]], choice = pick(&state, 100);
            if (choice < 3) {
                thread = pick(&state, THREADS);
                uint32_t stack = THREADS + pick(&state, 2 * (STACKS - THREADS));
                for (int other = 0; other < THREADS; other++)
                    stack = stack >= STACKS || stack_of[other] == stack ? thread : stack;
                recording_switch(&recording, thread, stack_of[thread] = stack);
            } else if (choice < 4) {
                recording_event(&recording, EVENT_PAUSE, 0);
            } else if (*depth < MOST_DEPTH && (choice < 52 || !*depth)) {
                recording_call(&recording, pick(&state, FUNCTIONS));
                ++*depth;
            } else {
                recording_event(&recording, choice < 95 ? EVENT_RETURN : EVENT_UNWOUND, 0);
                --*depth;
            }
        }
        recording_end_block(&recording);
    }
    for (uint32_t stack = 0; stack < STACKS; stack++) {
        recording_switch(&recording, stack % THREADS, stack);
        for (; depths[stack]; depths[stack]--)
            recording_event(&recording, EVENT_CUT, 0);
    }
    recording_finish(&recording);
    return recording;
}

struct collector {
    struct visitor visitor;
    item_list open[STACKS], calls;
};

static void note_start(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    item_list *open = &((struct collector *)visitor)->open[track->stack];
    vector_push(open,
                (struct item){.start = track->now, .what = frame->function, .row = open->count});
}

static void note_end(struct visitor *visitor, const struct track *track, const struct frame *frame)
{
    struct collector *collector = (struct collector *)visitor;
    struct item call = vector_pop(&collector->open[track->stack]);
    call.end = track->now;
    call.flags = frame->end;
    vector_push(&collector->calls, call);
}

static int by_time(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    const int orders[] = {COMPARE(a->start, b->start), COMPARE(a->end, b->end),
                          COMPARE(a->row, b->row), COMPARE(a->what, b->what),
                          COMPARE(a->flags, b->flags)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static item_list calls_by_walk(struct trace *trace)
{
    struct collector collector = {.visitor = {.enter = note_start, .leave = note_end}};
    assert_null(walk_trace(trace, &SELECT_ALL, &collector.visitor, NULL));
    for (int i = 0; i < STACKS; i++)
        vector_free(&collector.open[i]);
    vector_sort(&collector.calls, by_time);
    return collector.calls;
}

/* Reads them back from the JSON, as the page does. */
static item_list calls_in_timeline(struct overview *overview, struct window window,
                                   size_t most_blocks, unsigned *level)
{
    uint16_t depths[THREADS + 1 + STACKS];
    for (size_t i = 0; i < COUNT_OF(depths); i++)
        depths[i] = ROW_CALLS_END + 1;
    struct timeline_query query = {window, depths, COUNT_OF(depths), most_blocks, SIZE_MAX};
    auto_vector buffer json = {0};
    assert_true(timeline_answer(overview, &query, &json));
    vector_push(&json, 0);
    char *at = (char *)json.items;
    *level = strtoul(strchr(at, ':') + 1, NULL, 10);
    item_list calls = {0};
    while ((at = strstr(at, "\"row\":"))) {
        unsigned row = strtoul(strchr(at, ':') + 1, NULL, 10);
        at = strchr(at, '[');
        for (uint64_t start = 0; row_is_calls(row) && *at != ']';) {
            uint64_t values[4];
            for (size_t i = 0; i < COUNT_OF(values); i++)
                values[i] = strtoll(at + 1, &at, 10);
            start += values[0];
            vector_push(&calls, (struct item){.start = start,
                                              .end = start + values[1],
                                              .what = values[2] / CALL_HAS_ARGUMENT,
                                              .flags = values[2] % CALL_HAS_ARGUMENT,
                                              .row = row});
        }
    }
    vector_sort(&calls, by_time);
    return calls;
}

static void check_window(struct overview *overview, const item_list *all, struct window window,
                         size_t most_blocks)
{
    unsigned level;
    auto_vector item_list shown = calls_in_timeline(overview, window, most_blocks, &level);
    assert_true(most_blocks == SIZE_MAX ? level == window.level : level >= window.level);
    size_t found = 0;
    vector_each (call, all) {
        if (found < shown.count && by_time(call, &shown.items[found]) == 0)
            found++;
        else if (call->end >= window.from && call->start <= window.to)
            assert_true(level && cell_of(call->start, level) == cell_of(call->end, level));
    }
    assert_int_equal(found, shown.count);
    /* In each row of each lane, for each thread that ran it; and those that span blocks. */
    uint64_t cells = cell_of(window.to - window.from, level) + 3;
    if (level)
        assert_true(shown.count <= 2 * cells * MOST_DEPTH * STACKS * THREADS);
}

static void each_level_shows_only_true_calls_and_all_that_cross_a_cell(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        auto_recording struct recording recording = random_recording(seed);
        auto_trace struct trace *trace = recording_open(&recording);
        auto_vector item_list all = calls_by_walk(trace);
        struct overview overview;
        overview_init(&overview, trace);
        overview_build(&overview, NULL);
        assert_false(overview.stitch.has_gaps);
        uint64_t random = seed;
        for (unsigned level = 0; level < 22; level++) {
            uint64_t from = pick(&random, trace->ticks);
            struct window part = {from, from + pick(&random, trace->ticks >> level % 12), level};
            check_window(&overview, &all, (struct window){0, trace->ticks, level}, SIZE_MAX);
            check_window(&overview, &all, part, SIZE_MAX);
            check_window(&overview, &all, part, 1);
        }
        overview_free(&overview);
    }
}

static void assert_same_profile(struct trace *whole, struct trace *part,
                                const struct selection *selection)
{
    struct profile expected, found;
    assert_null(profile_build(whole, selection, NULL, &expected));
    assert_null(profile_build(part, selection, NULL, &found));
    assert_false(part->damaged);
    assert_int_equal(found.functions.count, expected.functions.count);
    for (size_t i = 0; i < found.functions.count; i++) {
        const struct function_profile *a = &found.functions.items[i];
        const struct function_profile *b = &expected.functions.items[i];
        assert_int_equal(a->calls, b->calls);
        assert_int_equal(a->self_ns, b->self_ns);
        assert_int_equal(a->total_ns, b->total_ns);
        assert_int_equal(a->p99_ns, b->p99_ns);
    }
    profile_free(&expected);
    profile_free(&found);
}

static void a_walk_from_a_bookmark_gives_the_figures_of_one_from_the_start(void **state)
{
    (void)state;
    size_t shortened = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        auto_recording struct recording recording = random_recording(seed);
        auto_trace struct trace *trace = recording_open(&recording);
        struct overview overview;
        overview_init(&overview, trace);
        overview_build(&overview, NULL);
        uint64_t random = seed;
        for (int i = 0; i < 20; i++) {
            uint64_t from = pick(&random, trace->ticks * RECORDING_TICK_NS);
            struct selection selection = {.from_ns = from,
                                          .to_ns = from + 1 + pick(&random, 4000000 >> i % 10),
                                          .tid =
                                              i % 3 ? 0 : RECORDING_PID + pick(&random, THREADS)};
            struct excerpt excerpt;
            excerpt_open(&excerpt, &overview, &selection);
            shortened += excerpt.trace.lead_in != NULL;
            assert_same_profile(trace, &excerpt.trace, &selection);
        }
        overview_free(&overview);
    }
    assert_true(shortened > SEEDS);
}

static void a_damaged_block_ends_its_frames_and_spares_the_rest(void **state)
{
    (void)state;
    auto_recording struct recording recording = recording_of("a( 5 b( 5 | 5 ) 5 | c( 5 ) 5 )");
    auto_trace struct trace *trace = recording_open(&recording);
    recording_damage_record(&recording, trace->index.blocks.items[1].offset);
    struct overview overview;
    overview_init(&overview, trace);
    overview_build(&overview, NULL);
    unsigned level;
    auto_vector item_list calls =
        calls_in_timeline(&overview, (struct window){.to = trace->ticks}, SIZE_MAX, &level);
    assert_true(overview.stitch.has_gaps);
    assert_int_equal(calls.count, 3);
    assert_int_equal(calls.items[0].flags, END_MISSING);
    assert_int_equal(calls.items[1].flags, END_MISSING);
    assert_int_equal(calls.items[2].flags, END_RETURNED);
    assert_int_equal(calls.items[2].row, 1);
    overview_free(&overview);
}

static void add_text(struct recording *recording, enum payload_type type, const char *text)
{
    recording_payload(recording,
                      (struct payload){type, .bytes = (const uint8_t *)text, strlen(text)});
}

TEST(values_stay_with_their_calls_across_blocks)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "spanning(");
    add_text(&recording, PAYLOAD_VALUES, "1");
    recording_play(&recording, "5 inner(");
    add_text(&recording, PAYLOAD_VALUES, "2");
    add_text(&recording, PAYLOAD_RESULT, "3");
    recording_play(&recording, "5 ) plain( 5 ) late( |");
    recording_payload(&recording, (struct payload){PAYLOAD_ARGUMENT, .number = 7});
    add_text(&recording, PAYLOAD_VALUES, "4");
    recording_play(&recording, "5 ) |");
    add_text(&recording, PAYLOAD_RESULT, "5");
    recording_play(&recording, "5 )");
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    struct overview overview;
    overview_init(&overview, trace);
    overview_build(&overview, NULL);
    struct timeline_query query = {
        {0, trace->ticks, LEVEL_EVERYTHING}, (uint16_t[]){ROW_CALLS_END}, 1, SIZE_MAX, SIZE_MAX};
    auto_vector buffer json = {0};
    assert_true(timeline_answer(&overview, &query, &json));
    vector_push(&json, 0);
    assert_non_null(strstr((char *)json.items, "[0,\"(1) -> 5\"]"));
    assert_non_null(strstr((char *)json.items, "[0,\"(2) -> 3\"],5,5,32,0,"));
    assert_non_null(strstr((char *)json.items, "[\"7\",\"(4)\"]"));
    overview_free(&overview);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_level_shows_only_true_calls_and_all_that_cross_a_cell),
        cmocka_unit_test(a_walk_from_a_bookmark_gives_the_figures_of_one_from_the_start),
        cmocka_unit_test(a_damaged_block_ends_its_frames_and_spares_the_rest),
        cmocka_unit_test(values_stay_with_their_calls_across_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
