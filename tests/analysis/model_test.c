/* Random programs, with threads, coroutines that move between them and pauses, against a model
 * that charges each tick of the clock to the frames that are running in it. */
#include "analysis/callers.h"
#include "analysis/profile.h"
#include "analysis/tree.h"
#include "support/recording.h"
#include "support/test.h"

enum {
    SEEDS = 150,
    MOVES = 600,
    FUNCTIONS = 5,
    THREADS = 3,
    STACKS = 6,
    MOST_DEPTH = 8,
    INNER_NS = 1,
    OUTER_NS = 2,
};

struct expected {
    int64_t calls, self_ns, total_ns;
};

struct model {
    struct recording recording;
    struct selection selection;
    uint64_t seed;
    uint32_t frames[STACKS][MOST_DEPTH];
    size_t depths[STACKS];
    uint32_t stack_of[THREADS];
    struct expected functions[FUNCTIONS];
};

static bool is_selected(const struct model *model, uint32_t thread)
{
    const struct selection *selection = &model->selection;
    uint64_t ns = model->recording.now * RECORDING_TICK_NS;
    return ns >= selection->from_ns && ns < selection->to_ns &&
           (!selection->tid || selection->tid == RECORDING_PID + thread);
}

/* Charges the innermost frame of a stack, and once each function that is on it. */
static void charge(struct model *model, uint32_t stack, int64_t ns)
{
    bool charged[FUNCTIONS] = {false};
    for (size_t level = 0; level < model->depths[stack]; level++) {
        uint32_t function = model->frames[stack][level];
        model->functions[function].total_ns += charged[function] ? 0 : ns;
        charged[function] = true;
        model->functions[function].self_ns += level + 1 == model->depths[stack] ? ns : 0;
    }
}

static void pass_time(struct model *model, uint32_t paused_thread)
{
    bool is_long = random_below(&model->seed, 50) == 0;
    for (uint32_t ticks = is_long ? 300 : 1 + random_below(&model->seed, 3); ticks; ticks--) {
        for (uint32_t thread = 0; thread < THREADS; thread++)
            if (is_selected(model, thread) && (thread != paused_thread || model->selection.raw))
                charge(model, model->stack_of[thread], RECORDING_TICK_NS);
        model->recording.now++;
    }
}

static void enter(struct model *model, uint32_t thread, bool is_call)
{
    uint32_t stack = model->stack_of[thread];
    uint32_t function = random_below(&model->seed, FUNCTIONS);
    bool counts = is_call && is_selected(model, thread);
    bool costs = counts && !model->selection.raw;
    charge(model, stack, costs ? -OUTER_NS : 0);
    model->frames[stack][model->depths[stack]++] = function;
    charge(model, stack, costs ? -INNER_NS : 0);
    model->functions[function].calls += counts;
    if (is_call && random_below(&model->seed, 4))
        recording_call(&model->recording, function);
    else
        recording_event(&model->recording, is_call ? EVENT_ENTER_WIDE : EVENT_INHERIT, function);
}

static void change_stack(struct model *model, uint32_t thread)
{
    uint32_t stack = random_below(&model->seed, STACKS);
    for (uint32_t other = 0; other < THREADS; other++)
        if (model->stack_of[other] == stack)
            return;
    model->stack_of[thread] = stack;
    recording_switch(&model->recording, thread, stack);
}

static void make_move(struct model *model)
{
    struct recording *recording = &model->recording;
    if (random_below(&model->seed, 4) == 0) {
        uint32_t next = random_below(&model->seed, THREADS);
        recording_switch(recording, next, model->stack_of[next]);
    }
    uint32_t thread = recording->thread;
    size_t *depth = &model->depths[recording->stack];
    uint32_t move = random_below(&model->seed, 20);
    pass_time(model, move == 0 ? thread : THREADS);
    if (move == 0) {
        recording_event(recording, EVENT_PAUSE, 0);
    } else if (move == 1) {
        recording_event(recording, EVENT_PAYLOAD, random_below(&model->seed, 9));
        recording_end_block(recording);
    } else if (move == 2) {
        change_stack(model, thread);
        recording_event(recording, EVENT_PAYLOAD, 0);
    } else if (*depth == 0 || (move < 12 && *depth < MOST_DEPTH)) {
        enter(model, thread, move != 3);
    } else {
        recording_event(recording, random_below(&model->seed, EVENT_CUT), 0);
        --*depth;
    }
}

static struct selection random_selection(uint64_t *seed)
{
    const uint32_t about_half_ns = MOVES * 4 * RECORDING_TICK_NS;
    struct selection selection = SELECT_ALL;
    selection.raw = random_below(seed, 2);
    if (random_below(seed, 2))
        selection.from_ns = random_below(seed, about_half_ns);
    if (random_below(seed, 2))
        selection.to_ns = selection.from_ns + 1 + random_below(seed, about_half_ns);
    if (random_below(seed, 2))
        selection.tid = RECORDING_PID + random_below(seed, THREADS);
    return selection;
}

static struct model run_model(uint64_t seed)
{
    struct model model = {.recording = recording_start(), .seed = seed};
    model.selection = random_selection(&model.seed);
    recording_set_probe_cost(&model.recording, INNER_NS, OUTER_NS);
    for (uint32_t function = 0; function < FUNCTIONS; function++)
        recording_add_function(&model.recording, "namesake");
    for (uint32_t thread = 0; thread < THREADS; thread++)
        recording_switch(&model.recording, thread, model.stack_of[thread] = thread);
    for (int move = 0; move < MOVES; move++)
        make_move(&model);
    pass_time(&model, THREADS);
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        recording_switch(&model.recording, thread, model.stack_of[thread]);
        while (model.depths[model.stack_of[thread]]--)
            recording_event(&model.recording, EVENT_CUT, 0);
    }
    recording_finish(&model.recording);
    return model;
}

/* `check` finds what each function adds up to in one view. */
static void for_each_program(void (*check)(struct trace *, const struct selection *,
                                           struct expected *found))
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct model model = run_model(seed);
        auto_trace struct trace *trace = recording_open(&model.recording);
        struct expected found[FUNCTIONS] = {{0}};
        check(trace, &model.selection, found);
        for (size_t i = 0; i < FUNCTIONS; i++) {
            assert_int_equal(found[i].calls, model.functions[i].calls);
            assert_int_equal(found[i].self_ns, MAX(model.functions[i].self_ns, 0));
            assert_int_equal(found[i].total_ns, MAX(model.functions[i].total_ns, 0));
        }
        assert_true(trace_is_complete(trace));
        recording_free(&model.recording);
    }
}

static void add_up_profile(struct trace *trace, const struct selection *selection,
                           struct expected *found)
{
    struct profile profile;
    assert_succeeds(profile_build(trace, selection, NULL, &profile));
    vector_each (row, &profile.functions)
        found[row->function] = (struct expected){row->calls, row->self_ns, row->total_ns};
    vector_free(&profile.functions);
}

static void add_up_tree(struct trace *trace, const struct selection *selection,
                        struct expected *found)
{
    struct tree tree;
    assert_succeeds(tree_build(trace, selection, NULL, NULL, &tree));
    tree_keep_heaviest(&tree, SIZE_MAX, 0);
    size_t depth = 0;
    for (uint32_t at = tree_next(&tree, TREE_ROOT, &depth); at; at = tree_next(&tree, at, &depth)) {
        const struct tree_node *nodes = tree.nodes.items, *node = &nodes[at];
        uint32_t outer = node->parent;
        while (outer && nodes[outer].function != node->function)
            outer = nodes[outer].parent;
        found[node->function].calls += (int64_t)node->calls;
        found[node->function].self_ns += (int64_t)node->self_ns;
        found[node->function].total_ns += outer ? 0 : (int64_t)node->total_ns;
    }
    tree_free(&tree);
}

static void add_up_callers(struct trace *trace, const struct selection *selection,
                           struct expected *found)
{
    bool wanted[FUNCTIONS + 1];
    memset(wanted, true, sizeof wanted);
    auto_vector edge_list edges = {0};
    assert_succeeds(callers_find(trace, selection, wanted, NULL, &edges));
    vector_each (edge, &edges) {
        found[edge->callee].calls += (int64_t)edge->calls;
        found[edge->callee].self_ns += (int64_t)edge->self_ns;
        found[edge->callee].total_ns += (int64_t)edge->total_ns;
    }
}

TEST(the_profile_agrees_with_the_model)
{
    for_each_program(add_up_profile);
}

TEST(the_tree_agrees_with_the_model)
{
    for_each_program(add_up_tree);
}

TEST(the_callers_agree_with_the_model)
{
    for_each_program(add_up_callers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_profile_agrees_with_the_model),
        cmocka_unit_test(the_tree_agrees_with_the_model),
        cmocka_unit_test(the_callers_agree_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
