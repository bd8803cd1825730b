/* Each test spoils a good plan in one way. The verifier must refuse that function and no other. */
#include "plan/subject.h"
#include "plan/verify.h"

enum marked {
    ENTRY_MOVE,
    LOOP_BRANCH,
    BRANCH_TO_RET,
    RETURN_SITE,
    WINDOW,
    RET,
};

struct draft {
    struct subject subject;
    struct code_map map;
};

/* Runs the passes that come before the verifier. */
static int make_draft(void **state)
{
    struct draft *draft = *state = allocate(1, sizeof *draft);
    draft->subject = subject_of(
        ASSEMBLE(FUNCTION "add eax, 1000; jmp 2f" PADDING FUNCTION "2:" MARK
                          "add eax, [rip + 4f]; .rept 30; add eax, 1000; .endr; dec edi" MARK
                          "jg 2b;" MARK "js 3f; .rept 30; add eax, 1000; .endr; call 5f" MARK
                          "add eax, 1000" MARK "add eax, 1000; 3:" MARK "ret" FUNCTION
                          "5: add eax, 1000; ret" DATA "4: .long 1"));
    struct plan *plan = &draft->subject.plan;
    plan_free(plan);
    code_map_init(&draft->map, &draft->subject.image);
    sweep(&draft->map, NULL);
    follow_flow(&draft->map, &(struct plan_options){0});
    find_functions(&draft->map, plan);
    choose_probes(&draft->map, plan, false);
    choose_windows(&draft->map, plan, false);
    collect_moves(&draft->map, plan);
    return 0;
}

static int free_draft(void **state)
{
    struct draft *draft = *state;
    code_map_free(&draft->map);
    subject_free(&draft->subject);
    free(draft);
    return 0;
}

static struct move *move_of(void **state, enum marked mark)
{
    struct move *move = marked_move(&((struct draft *)*state)->subject, mark);
    assert_non_null(move);
    return move;
}

static void assert_verdict(void **state, enum reason reason)
{
    struct draft *draft = *state;
    verify_plan(&draft->map, &draft->subject.plan);
    assert_int_equal(draft->subject.plan.totals.failed_verifications, reason != REASON_NONE);
    assert_int_equal(reason_of(&draft->subject, 0), REASON_NONE);
    assert_int_equal(reason_of(&draft->subject, 1), reason);
    assert_int_equal(reason_of(&draft->subject, 2), REASON_NONE);
    assert_traces(&draft->subject);
}

TEST(good_plan_passes)
{
    assert_verdict(state, REASON_NONE);
}

TEST(operand_that_is_not_relocated_is_refused)
{
    move_of(state, ENTRY_MOVE)->relative_at = 0;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(instruction_that_is_cut_short_is_refused)
{
    move_of(state, WINDOW)->length--;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(entry_without_a_door_is_refused)
{
    move_of(state, ENTRY_MOVE)->door = DOOR_NONE;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(window_without_a_door_is_refused)
{
    move_of(state, WINDOW)->door = DOOR_NONE;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(door_over_the_next_function_is_refused)
{
    move_of(state, RET)->door = DOOR_NEAR;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(island_in_live_code_is_refused)
{
    move_of(state, WINDOW)->door = DOOR_SHORT;
    move_of(state, WINDOW)->island = -50;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(island_out_of_reach_is_refused)
{
    move_of(state, WINDOW)->door = DOOR_SHORT;
    move_of(state, WINDOW)->island = 1000;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(branch_to_the_wrong_stub_is_refused)
{
    move_of(state, BRANCH_TO_RET)->target--;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(branch_that_is_left_leading_into_a_window_is_refused)
{
    move_of(state, BRANCH_TO_RET)->group = 1; /* that of the padding, which has no probe */
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(loop_through_the_entry_probe_is_refused)
{
    move_of(state, LOOP_BRANCH)->loops = false;
    assert_verdict(state, REASON_UNVERIFIED);
}

TEST(missing_exit_probe_is_refused)
{
    move_of(state, RET)->probes = 0;
    assert_verdict(state, REASON_UNVERIFIED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(good_plan_passes, make_draft, free_draft),
        cmocka_unit_test_setup_teardown(operand_that_is_not_relocated_is_refused, make_draft,
                                        free_draft),
        cmocka_unit_test_setup_teardown(instruction_that_is_cut_short_is_refused, make_draft,
                                        free_draft),
        cmocka_unit_test_setup_teardown(entry_without_a_door_is_refused, make_draft, free_draft),
        cmocka_unit_test_setup_teardown(window_without_a_door_is_refused, make_draft, free_draft),
        cmocka_unit_test_setup_teardown(door_over_the_next_function_is_refused, make_draft,
                                        free_draft),
        cmocka_unit_test_setup_teardown(island_in_live_code_is_refused, make_draft, free_draft),
        cmocka_unit_test_setup_teardown(island_out_of_reach_is_refused, make_draft, free_draft),
        cmocka_unit_test_setup_teardown(branch_to_the_wrong_stub_is_refused, make_draft,
                                        free_draft),
        cmocka_unit_test_setup_teardown(branch_that_is_left_leading_into_a_window_is_refused,
                                        make_draft, free_draft),
        cmocka_unit_test_setup_teardown(loop_through_the_entry_probe_is_refused, make_draft,
                                        free_draft),
        cmocka_unit_test_setup_teardown(missing_exit_probe_is_refused, make_draft, free_draft),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
