#include "agent/protocol.h"
#include "plan/machine.h"
#include "plan/subject.h"

#define ARGUMENT 3

/* Runs it once, and gives its last payload. */
static struct machine_payload payload_of(const struct subject *subject)
{
    assert_all_full(subject, subject->plan.functions.count);
    machine_last_payload = (struct machine_payload){0};
    assert_traces_selection(subject, NULL, ARGUMENT);
    return machine_last_payload;
}

TEST(entry_exit_and_tail_sleds_hold_their_own_doors)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "nop" MARK ENTRY_SLED "cmp edi, 1; je 2f" MARK TAIL_SLED
                          "jmp 9f; 2:" MARK EXIT_SLED FUNCTION "9:" ENTRY_SLED EXIT_SLED));
    assert_all_full(&subject, 2);
    assert_int_equal(subject.plan.moves.count, 5);
    vector_each (move, &subject.plan.moves)
        assert_int_equal(move->door, DOOR_SLED);
    assert_int_equal(marked_move(&subject, 0)->probes, PROBE_ENTER);
    assert_int_equal(marked_move(&subject, 1)->probes, PROBE_EXIT);
    assert_int_equal(marked_move(&subject, 2)->probes, PROBE_EXIT);
    assert_traces(&subject);
}

TEST(tail_sled_before_a_conditional_jump_is_no_exit)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION ENTRY_SLED "cmp edi, 1" MARK TAIL_SLED
                                                              "%{disp32%} je 9f" EXIT_SLED FUNCTION
                                                              "9:" ENTRY_SLED EXIT_SLED));
    assert_all_full(&subject, 2);
    assert_null(marked_move(&subject, 0));
    assert_traces(&subject);
}

TEST(logged_argument_is_sent_once_a_call)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "2:" ARGUMENT_SLED "dec edi; %{disp32%} jg 2b" EXIT_SLED));
    struct machine_payload payload = payload_of(&subject);
    assert_int_equal(payload.count, 1);
    assert_int_equal(payload.site, SITE(SITE_MARK, BLOB_ARGUMENT));
    assert_int_equal(payload.arguments[0], ARGUMENT);
}

TEST(event_takes_its_arguments_from_any_register_and_keeps_the_red_zone)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION ENTRY_SLED "mov r9d, 1000; mov ecx, 5; mov [rsp - 8], rcx" EVENT_SLED(
            "push rdi; push rsi; mov rdi, r9; mov rsi, rcx") "mov rax, [rsp - 8]" EXIT_SLED));
    struct machine_payload payload = payload_of(&subject);
    assert_int_equal(payload.site, SITE(SITE_MARK, BLOB_EVENT));
    assert_int_equal(payload.arguments[0], 1000);
    assert_int_equal(payload.arguments[1], 5);
}

TEST(moves_that_would_overwrite_each_other_happen_at_once)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION ENTRY_SLED "mov rax, -65529; mov esi, 5" TYPED_EVENT_SLED(
            "push rdi; push rsi; push rdx; mov rdi, rax; mov rsi, rdi; mov rdx, rsi") EXIT_SLED));
    struct machine_payload payload = payload_of(&subject);
    assert_int_equal(payload.site, SITE(SITE_MARK, BLOB_TYPED_EVENT));
    assert_int_equal(payload.arguments[0], 7); /* without an index of functions, 16 bits count */
    assert_int_equal(payload.arguments[1], ARGUMENT);
    assert_int_equal(payload.arguments[2], 5);
}

TEST(event_at_the_stack_pointer_gets_the_programs_own)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION ENTRY_SLED "mov rdx, rsp" EVENT_SLED(
        "push rdi; .nops 4; mov rdi, rsp") EXIT_SLED));
    struct machine_payload payload = payload_of(&subject);
    assert_int_equal(payload.arguments[0], payload.arguments[2]);
}

TEST(event_in_a_function_with_a_switch_hides_no_case)
{
    SUBJECT subject = subject_of(ASSEMBLE(
        FUNCTION ENTRY_SLED "lea rax, [rip + 2f]; jmp rax; 2:" EVENT_SLED(".nops 8") EXIT_SLED));
    assert_int_equal(payload_of(&subject).count, 1);
}

TEST(function_that_is_not_chosen_sends_nothing)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION ARGUMENT_SLED EVENT_SLED(".nops 8") EXIT_SLED));
    machine_last_payload.count = 0;
    assert_traces_selection(&subject, (const bool[]){false}, ARGUMENT);
    assert_int_equal(machine_last_payload.count, 0);
}

TEST(table_that_names_other_code_is_ignored)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION NOTE(13) NOTE(14) ".rept 6; add eax, 1000; .endr" NOTE(11) "ret" WALL));
    assert_int_equal(payload_of(&subject).count, 0);
    assert_int_equal(subject.plan.totals.sleds, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entry_exit_and_tail_sleds_hold_their_own_doors),
        cmocka_unit_test(tail_sled_before_a_conditional_jump_is_no_exit),
        cmocka_unit_test(logged_argument_is_sent_once_a_call),
        cmocka_unit_test(event_takes_its_arguments_from_any_register_and_keeps_the_red_zone),
        cmocka_unit_test(moves_that_would_overwrite_each_other_happen_at_once),
        cmocka_unit_test(event_at_the_stack_pointer_gets_the_programs_own),
        cmocka_unit_test(event_in_a_function_with_a_switch_hides_no_case),
        cmocka_unit_test(function_that_is_not_chosen_sends_nothing),
        cmocka_unit_test(table_that_names_other_code_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
