/* One test for each tactic that makes room for a probe. A return after a call is the hardest case:
 * it has one byte, and nothing before it can help. */
#include "plan/subject.h"

#define CALLEE FUNCTION "9: add eax, 1000; add eax, 1000; ret" WALL

static struct subject traced(struct sample sample)
{
    struct subject subject = subject_of(sample);
    assert_all_full(&subject, subject.plan.functions.count);
    assert_traces(&subject);
    return subject;
}

TEST(window_that_ends_at_the_ret_takes_the_instructions_before_it)
{
    SUBJECT subject = traced(
        ASSEMBLE(FUNCTION ".rept 8; add eax, 1000; .endr" MARK "inc eax; inc eax" MARK "ret" WALL));
    assert_int_equal(marked_door(&subject, 0), DOOR_NEAR);
    assert_int_equal(marked_door(&subject, 1), DOOR_NONE);
}

TEST(tiny_function_needs_one_door_for_both_probes)
{
    SUBJECT subject = traced(ASSEMBLE(FUNCTION MARK "inc eax; inc eax" MARK "ret" WALL));
    assert_int_equal(marked_door(&subject, 0), DOOR_NEAR);
    assert_int_equal(marked_door(&subject, 1), DOOR_NONE);
}

TEST(lone_ret_takes_the_padding_after_it)
{
    SUBJECT subject = traced(ASSEMBLE(FUNCTION MARK "ret" PADDING));
    assert_int_equal(marked_door(&subject, 0), DOOR_NEAR);
    assert_int_equal(marked_move(&subject, 0)->probes, PROBE_ENTER | PROBE_EXIT);
}

TEST(entry_that_soon_calls_gets_a_call_for_a_door)
{
    SUBJECT subject = traced(
        ASSEMBLE(FUNCTION MARK "push rbx; call 9f; pop rbx; add eax, 1000; ret" WALL CALLEE));
    assert_int_equal(marked_door(&subject, 0), DOOR_CALL);
}

TEST(two_bytes_jump_to_an_island_in_padding)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "add eax, 1000; call 9f" MARK "nop; ret" FUNCTION
                                 "add eax, 1000; ret" PADDING FUNCTION "9: add eax, 1000; ret"));
    assert_int_equal(marked_door(&subject, 0), DOOR_SHORT);
}

TEST(ret_that_is_a_branch_target_gets_its_branches_redirected)
{
    SUBJECT subject = traced(ASSEMBLE(
        FUNCTION "add eax, 1000; add eax, 1000; cmp edi, 1" MARK
                 "je 2f; add eax, 1000; add eax, 1000; add eax, 1000; 2:" MARK "ret" WALL));
    assert_int_equal(marked_move(&subject, 0)->target,
                     marked_move(&subject, 1) - subject.plan.moves.items);
    assert_int_equal(marked_door(&subject, 1), DOOR_NONE);
}

TEST(long_branch_is_retargeted_where_it_stands)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "add eax, 1000; cmp edi, 1" MARK
                                 "je 2f; .rept 30; add eax, 1000; .endr; 2: ret" WALL));
    assert_int_equal(marked_door(&subject, 0), DOOR_RETARGET);
}

TEST(neighbour_is_evicted_to_make_an_island)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "add eax, 1000; add eax, 1000; add eax, 1000" MARK
                                 "add eax, 1000; call 9f" MARK "nop; ret" WALL CALLEE));
    assert_non_null(marked_move(&subject, 0));
    assert_int_equal(marked_door(&subject, 1), DOOR_SHORT);
}

TEST(one_byte_borrows_its_offset_from_the_next_instruction)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION ".rept 12; add eax, 1000; .endr; call 9f" MARK "ret" CALLEE));
    assert_int_equal(marked_door(&subject, 0), DOOR_OVERLAP);
}

TEST(prefix_on_the_neighbours_door_gives_one_byte_another_island)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "jmp 2f" WALL FUNCTION "2: call 9f" MARK "ret" FUNCTION "9:" MARK
                                 ".rept 20; add eax, 1000; .endr; ret" WALL));
    assert_int_equal(marked_door(&subject, 0), DOOR_OVERLAP);
    assert_int_not_equal(marked_move(&subject, 1)->detail, 0);
}

TEST(function_with_no_room_has_its_calls_retargeted)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "add eax, 1000" MARK "call 2f; add eax, 1000; ret" WALL FUNCTION
                                 "2:" MARK "ret" WALL));
    assert_int_equal(marked_door(&subject, 0), DOOR_RETARGET);
    assert_int_equal(marked_door(&subject, 1), DOOR_KEPT);
}

TEST(retargeted_function_whose_address_is_taken_is_inexact)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "lea rdx, [rip + 2f]; call rdx; call 2f; add eax, 1000; ret" WALL FUNCTION
                          "2: ret" WALL));
    assert_int_equal(reason_of(&subject, 1), REASON_COUNT_INEXACT);
    assert_traces(&subject);
}

TEST(function_with_no_room_and_no_direct_call_is_refused)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION "ret" WALL));
    assert_int_equal(reason_of(&subject, 0), REASON_NO_ROOM_AT_ENTRY);
    assert_int_equal(subject.plan.moves.count, 0);
}

TEST(exit_with_no_room_leaves_the_entry_probed)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION "add eax, 1000; call 9f; ret" WALL CALLEE));
    assert_int_equal(reason_of(&subject, 0), REASON_NO_ROOM_AT_EXIT);
    assert_int_equal(assert_traces_selection(&subject, NULL, 0), 3);
}

TEST(function_that_is_not_selected_fires_no_probe)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION ".rept 12; add eax, 1000; .endr; call 9f; ret" CALLEE));
    assert_int_equal(assert_traces_selection(&subject, (bool[]){true, false}, 0), 2);
    assert_int_equal(assert_traces_selection(&subject, (bool[]){false, true}, 0), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(window_that_ends_at_the_ret_takes_the_instructions_before_it),
        cmocka_unit_test(tiny_function_needs_one_door_for_both_probes),
        cmocka_unit_test(lone_ret_takes_the_padding_after_it),
        cmocka_unit_test(entry_that_soon_calls_gets_a_call_for_a_door),
        cmocka_unit_test(two_bytes_jump_to_an_island_in_padding),
        cmocka_unit_test(ret_that_is_a_branch_target_gets_its_branches_redirected),
        cmocka_unit_test(long_branch_is_retargeted_where_it_stands),
        cmocka_unit_test(neighbour_is_evicted_to_make_an_island),
        cmocka_unit_test(one_byte_borrows_its_offset_from_the_next_instruction),
        cmocka_unit_test(prefix_on_the_neighbours_door_gives_one_byte_another_island),
        cmocka_unit_test(function_with_no_room_has_its_calls_retargeted),
        cmocka_unit_test(retargeted_function_whose_address_is_taken_is_inexact),
        cmocka_unit_test(function_with_no_room_and_no_direct_call_is_refused),
        cmocka_unit_test(exit_with_no_room_leaves_the_entry_probed),
        cmocka_unit_test(function_that_is_not_selected_fires_no_probe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
