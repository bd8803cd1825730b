/* One test for each kind of instruction that means something else at another address. */
#include "plan/machine.h"
#include "plan/subject.h"

static void assert_moves_and_traces(struct sample sample, size_t function_count)
{
    SUBJECT subject = subject_of(sample);
    assert_all_full(&subject, function_count);
    assert_non_null(marked_move(&subject, 0));
    assert_true(move_has_stub(marked_move(&subject, 0)));
    assert_traces(&subject);
}

TEST(relative_load_reads_the_same_place)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION MARK "mov rax, [rip + 2f]; ret" DATA "2: .quad 77"),
                            1);
}

TEST(relative_operand_before_an_immediate_keeps_both)
{
    assert_moves_and_traces(
        ASSEMBLE(FUNCTION MARK "mov dword ptr [rip + 2f], 0x11223344; ret" DATA "2: .quad 0"), 1);
    assert_moves_and_traces(
        ASSEMBLE(FUNCTION MARK "cmp byte ptr [rip + 2f], 9; ret" DATA "2: .quad 9"), 1);
}

TEST(relative_operand_of_a_vector_instruction_is_relocated)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION MARK
                                     "pshufd xmm0, [rip + 2f], 0x1b; movq rax, xmm0; ret" DATA
                                     "2: .long 1, 2, 3, 4"),
                            1);
}

TEST(address_of_the_code_itself_stays_the_original)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION MARK "2: lea rax, [rip + 2b]; ret"), 1);
}

TEST(short_branch_is_widened)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION
                                     "test edi, edi" MARK
                                     "jz 2f; add eax, 1000; add eax, 1000; 2: add eax, 1000; ret"),
                            1);
}

TEST(jrcxz_and_jecxz_keep_their_widths)
{
    assert_moves_and_traces(
        ASSEMBLE(FUNCTION "mov ecx, edi" MARK
                          "jrcxz 2f; add eax, 1000; add eax, 1000; 2: add eax, 1000; ret"),
        1);
    assert_moves_and_traces(
        ASSEMBLE(FUNCTION "mov ecx, edi; bts rcx, 40; call 3f; ret" PADDING FUNCTION "3:" MARK
                          "jecxz 2f; add eax, 1000; add eax, 1000; 2: add eax, 1000; ret"),
        2);
}

TEST(loop_instruction_counts_down_in_its_stub)
{
    assert_moves_and_traces(
        ASSEMBLE(FUNCTION "lea ecx, [edi + 1000 - 998]; add eax, 1000; 2: add eax, ecx" MARK
                          "loop 2b; ret"),
        1);
}

TEST(direct_call_keeps_its_return_address)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION "push rbx" MARK
                                              "call 2f; pop rbx; ret" PADDING FUNCTION
                                              "2: mov rax, [rsp]; ret"),
                            2);
}

TEST(call_through_a_register_keeps_its_return_address)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION "lea rdx, [rip + 2f]; jmp 3f" PADDING FUNCTION
                                              "3: push rbx; mov esi, edi" MARK
                                              "call rdx; pop rbx; ret" PADDING FUNCTION
                                              "2: mov rax, [rsp]; ret"),
                            3);
}

TEST(call_through_a_relative_pointer_reads_the_same_place)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION MARK "call [rip + 3f]; ret" PADDING FUNCTION
                                                   "2: mov rax, [rsp]; ret" DATA
                                                   "3:" POINTER("2b")),
                            2);
}

TEST(call_through_the_stack_reads_the_same_slot)
{
    assert_moves_and_traces(
        ASSEMBLE(FUNCTION "lea rdx, [rip + 2f]; push rdx; call 3f; pop rdx; ret" PADDING FUNCTION
                          "3: push rbx" MARK "call [rsp + 16]; pop rbx; ret" PADDING FUNCTION
                          "2: mov rax, [rsp]; ret"),
        3);
}

TEST(conditional_tail_call_is_an_exit_only_when_taken)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION "cmp edi, 1" MARK
                                              "ja 2f; add eax, 1000; ret" PADDING FUNCTION
                                              "2: adc eax, 2000; ret" DATA POINTER("2b")),
                            2);
}

TEST(tail_call_by_jrcxz_is_an_exit_only_when_taken)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION "mov ecx, edi" MARK
                                              "jrcxz 2f; add eax, 1000; ret" PADDING FUNCTION
                                              "2: adc eax, 2000; ret"),
                            2);
}

TEST(indirect_jump_is_an_exit_only_when_it_leaves)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "lea rdx, [rip + 4f]; and edi, 1; mov rdx, [rdx + 8 * rdi]; mov [rsp - "
                          "8], rdx; add edi, 0x7fffffff" MARK "jmp [rsp - 8];"
                          "2: seto al; adc eax, 1000; ret" PADDING FUNCTION
                          "3: seto al; adc eax, 2000; ret" DATA "4:" POINTER("2b") POINTER("3b")));
    assert_all_full(&subject, 2);
    assert_int_equal(marked_move(&subject, 0)->probes, PROBE_EXIT_IF_OUTSIDE);
    assert_traces(&subject);
}

TEST(probes_keep_the_red_zone_and_the_flags)
{
    assert_moves_and_traces(
        ASSEMBLE(FUNCTION
                 "mov [rsp - 8], rdi; mov [rsp - 128], rdi; cmp edi, 2; jmp 2f" PADDING FUNCTION
                 "2:" MARK "adc rax, [rsp - 8]; adc rax, [rsp - 128]; ret"),
        2);
}

TEST(return_that_pops_arguments_still_does)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION "push rdi; call 2f; ret" PADDING FUNCTION
                                              "2: mov rax, [rsp + 8]" MARK "ret 8"),
                            2);
}

TEST(endbr64_stays_where_indirect_calls_land)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION MARK "endbr64" MARK "add eax, 1000; ret"));
    assert_null(marked_move(&subject, 0));
    assert_int_equal(marked_move(&subject, 1)->probes, PROBE_ENTER);
    assert_traces(&subject);
}

TEST(loop_to_the_entry_is_no_call)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION "2: add eax, 1000; add eax, 1000; dec edi" MARK
                                              "jns 2b; add eax, 1000; ret"),
                            1);
    assert_moves_and_traces(ASSEMBLE(FUNCTION
                                     "2: endbr64; add eax, 1000; add eax, 1000; dec edi" MARK
                                     "jns 2b; add eax, 1000; ret"),
                            1);
}

TEST(recursion_is_a_call)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "2: sub edi, 1; js 3f; call 2b; 3: add eax, 1000; ret"));
    assert_int_equal(assert_traces_selection(&subject, NULL, 3), 2 * 4);
}

TEST(function_that_runs_on_into_the_next_exits_there)
{
    assert_moves_and_traces(ASSEMBLE(FUNCTION "push rbx; add eax, 1000; add eax, 1000" MARK
                                              "pop rbx" FUNCTION "add eax, 2000; ret"),
                            2);
    assert_moves_and_traces(ASSEMBLE(FUNCTION "cmp edi, 2; jb 2f" END MARK ".nops 8" FUNCTION
                                              "add eax, 1000; ret" FUNCTION
                                              "2: add eax, 2000; ret"),
                            3);
    assert_moves_and_traces(ASSEMBLE(FUNCTION "add eax, 1000; mov ecx, edi" MARK "jrcxz 2f" FUNCTION
                                              "add eax, 1000; ret" FUNCTION
                                              "2: add eax, 2000; ret"),
                            3);
}

TEST(system_call_of_unknown_number_is_watched_and_stays_in_place)
{
    /* getuid, whose number the planner can't see */
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "add edx, 1000; mov eax, [rip + 2f]" MARK
                          "syscall; xor r11d, r11d; add edx, 1000; ret" DATA "2: .long 102"));
    assert_int_equal(marked_door(&subject, 0), DOOR_IN_PLACE);
    machine_syscalls = 0;
    assert_traces_selection(&subject, NULL, 0);
    assert_int_equal(machine_syscalls, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(relative_load_reads_the_same_place),
        cmocka_unit_test(relative_operand_before_an_immediate_keeps_both),
        cmocka_unit_test(relative_operand_of_a_vector_instruction_is_relocated),
        cmocka_unit_test(address_of_the_code_itself_stays_the_original),
        cmocka_unit_test(short_branch_is_widened),
        cmocka_unit_test(jrcxz_and_jecxz_keep_their_widths),
        cmocka_unit_test(loop_instruction_counts_down_in_its_stub),
        cmocka_unit_test(direct_call_keeps_its_return_address),
        cmocka_unit_test(call_through_a_register_keeps_its_return_address),
        cmocka_unit_test(call_through_a_relative_pointer_reads_the_same_place),
        cmocka_unit_test(call_through_the_stack_reads_the_same_slot),
        cmocka_unit_test(conditional_tail_call_is_an_exit_only_when_taken),
        cmocka_unit_test(tail_call_by_jrcxz_is_an_exit_only_when_taken),
        cmocka_unit_test(indirect_jump_is_an_exit_only_when_it_leaves),
        cmocka_unit_test(probes_keep_the_red_zone_and_the_flags),
        cmocka_unit_test(return_that_pops_arguments_still_does),
        cmocka_unit_test(endbr64_stays_where_indirect_calls_land),
        cmocka_unit_test(loop_to_the_entry_is_no_call),
        cmocka_unit_test(recursion_is_a_call),
        cmocka_unit_test(function_that_runs_on_into_the_next_exits_there),
        cmocka_unit_test(system_call_of_unknown_number_is_watched_and_stays_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
