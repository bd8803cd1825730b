/* What is code, what is a function, and where execution can arrive unseen. */
#include "plan/subject.h"

/* Any address will do that is free in the test's process, and under 2 GiB. */
#define FIXED_ADDRESS 0x20000000

static void assert_stays_reachable(const struct subject *subject, size_t mark)
{
    assert_int_not_equal(marked_door(subject, mark), DOOR_NONE);
}

static struct subject fixed_subject_of(struct sample sample)
{
    sample.fixed_address = FIXED_ADDRESS;
    return subject_of(sample);
}

#define SWITCH "lea rdx, [rip + 9f]; movsxd rcx, dword ptr [rdx + 4 * rdi]; add rcx, rdx; jmp rcx;"
/* 9f in a sample at the fixed address, whose code fits in a page. */
#define FIXED_SWITCH "jmp [8 * rdi + 0x20002000];"

TEST(cases_of_a_table_of_offsets_stay_reachable)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION SWITCH "2: inc eax; 3: inc eax; 4: inc eax; 5:" MARK "ret" PADDING DATA
                                 "9: .long 2b - 9b, 3b - 9b, 4b - 9b, 5b - 9b"));
    assert_all_full(&subject, 1);
    assert_stays_reachable(&subject, 0);
    assert_traces(&subject);
}

TEST(cases_of_a_table_of_addresses_stay_reachable)
{
    SUBJECT subject = fixed_subject_of(ASSEMBLE(FUNCTION FIXED_SWITCH
                                                "2: inc eax; 3: inc eax; 4: inc eax; 5:" MARK
                                                "ret" PADDING DATA POINTER("2b") POINTER("3b")
                                                    POINTER("4b") POINTER("5b")));
    assert_all_full(&subject, 1);
    assert_stays_reachable(&subject, 0);
    assert_traces(&subject);
}

TEST(labels_of_a_table_of_differences_stay_reachable)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "lea rdx, [rip + 9f]; movsxd rcx, dword ptr [rdx + 4 * rdi]; "
                                     "lea rdx, [rip + 2f]; add rcx, rdx; jmp rcx;"
                                     "2: inc eax; 3: inc eax; 4: inc eax; 5:" MARK
                                     "ret" PADDING DATA "9: .long 0, 3b - 2b, 4b - 2b, 5b - 2b"));
    assert_stays_reachable(&subject, 0);
    assert_traces(&subject);
}

TEST(table_in_the_codes_segment_ends_where_the_next_one_starts)
{
    /* Read as part of the first table, the second would pin the middle of the last function. */
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION SWITCH "2: add eax, 1000; ret" WALL FUNCTION
                                            "lea rax, [rip + 8f]; ret" WALL FUNCTION
                                            "inc eax; 3: inc eax; 4: ret" WALL CONSTANTS
                                            "9: .long 2b - 9b; 8: .long 3b - 9b, 4b - 9b"));
    assert_all_full(&subject, 3);
}

TEST(table_is_not_read_on_into_that_of_the_next_function)
{
    /* From the first table's start, the second's entry leads 4 bytes early: to the first ret. */
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION SWITCH "2: add eax, 1000; ret" FUNCTION
                                            "nop; inc eax; 3: lea rax, [rip + 8f]; ret" WALL DATA
                                            "9: .long 2b - 9b; 8: .long 3b - 8b"));
    assert_all_full(&subject, 2);
    assert_int_equal(plan_move_at(&subject.plan, subject.plan.functions.items[0].size - 1)->door,
                     DOOR_NONE);
}

TEST(table_of_differences_is_read_in_the_codes_segment_too)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "lea rdx, [rip + 9f]; movsxd rcx, dword ptr [rdx + 4 * rdi]; lea rdx, "
                          "[rip + 2f]; add rcx, rdx; jmp rcx;"
                          "2: inc eax; 3: inc eax; 4: inc eax; 5:" MARK "ret" PADDING CONSTANTS
                          "9: .long 0, 3b - 2b, 4b - 2b, 5b - 2b"));
    assert_stays_reachable(&subject, 0);
    assert_traces(&subject);
}

TEST(offset_that_leads_to_constants_is_no_proof_of_code)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "lea rdx, [rip + 2f]; mov rax, [rdx + rdi]; ret" PADDING
                                     "2: add eax, 1000; call 3f; ret" CONSTANTS "3: .quad 0"));
    assert_traces(&subject);
}

TEST(calls_that_agree_prove_code_that_only_a_pointer_leads_to)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(SYMBOL "jmp [rip + 4f]; nop; ret; ret" END
                        ".balign 16, 0; 2: call 3f; call 3f; call 3f; add eax, 1000; ret; .balign "
                        "16, 0; 3: add eax, 1000; ret" DATA "4:" POINTER("2b")));
    assert_int_equal(subject.plan.functions.count, 3);
    assert_int_equal(reason_of(&subject, 1), REASON_NONE);
    assert_int_equal(reason_of(&subject, 2), REASON_NONE);
}

TEST(computed_jump_may_land_on_any_instruction)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "lea rdx, [rip + 2f]; lea rdx, [rdx + 2 * rdi]; jmp rdx; 2: "
                                     "inc eax; inc eax; inc eax; ret" PADDING));
    assert_traces(&subject);
}

TEST(table_that_leads_back_to_the_entry_never_counts_as_a_call)
{
    SUBJECT offsets = subject_of(ASSEMBLE(FUNCTION "2: shr edi;" SWITCH "3: add eax, 1000; ret" DATA
                                                   "9: .long 3b - 9b, 2b - 9b"));
    assert_traces(&offsets);
    SUBJECT addresses = fixed_subject_of(
        ASSEMBLE(FUNCTION "2: shr edi;" FIXED_SWITCH "3: add eax, 1000; ret" DATA POINTER("3b")
                     POINTER("2b")));
    assert_traces(&addresses);
}

TEST(landing_pad_stays_reachable_and_its_exit_is_probed)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "add eax, 1000; inc eax; inc eax" LANDING_PAD MARK
                          "ret; .nops 4" LANDING_PAD "add eax, 1000" MARK "ret" PADDING));
    assert_all_full(&subject, 1);
    assert_stays_reachable(&subject, 0);
    assert_int_equal(marked_move(&subject, 1)->probes, PROBE_EXIT);
}

TEST(return_site_stays_reachable)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION "add eax, 1000; call 2f" MARK
                                                   "ret" PADDING FUNCTION "2: add eax, 1000; ret"));
    assert_all_full(&subject, 2);
    assert_stays_reachable(&subject, 0);
    assert_traces(&subject);
}

TEST(jump_over_a_lock_prefix_freezes_both_instructions)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "lea rdx, [rip + 3f]; test edi, edi; jz 2f" MARK ".byte 0xf0; 2:" MARK
                          "inc dword ptr [rdx]; ret" PADDING DATA "3: .long 0"));
    assert_all_full(&subject, 1);
    assert_null(marked_move(&subject, 0));
    assert_null(marked_move(&subject, 1));
    assert_traces(&subject);
}

TEST(function_inside_another_instruction_is_refused)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FRAGMENT ".byte 0xb8" SYMBOL "ret; .nops 3" SYMBOL "ret" PADDING));
    assert_int_equal(reason_of(&subject, 0), REASON_NO_ROOM_AT_ENTRY);
}

TEST(constant_that_looks_like_filler_is_not_overwritten)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "mov rax, [rip + 2f]; call 3f; ret" END
                                     "2: .fill 8, 1, 0x90" FUNCTION "3: add eax, 1000; ret"));
    assert_traces(&subject);
}

TEST(table_that_looks_like_filler_is_not_overwritten)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "lea rdx, [rip + 2f]; mov rax, [rdx + 8 * rdi]; call 3f; ret" END
                          "2: .fill 32, 1, 0xcc" FUNCTION "3: add eax, 1000; ret"));
    assert_traces(&subject);
}

TEST(data_that_looks_like_a_function_is_left_alone)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "lea rdx, [rip + 2f]; mov rax, [rdx + rdi]; ret" PADDING
                                     "2: add eax, 1000; add eax, 1000; ret"));
    assert_int_equal(reason_of(&subject, 1), REASON_MAY_BE_DATA);
    assert_traces(&subject);
}

TEST(code_that_reads_its_own_bytes_sees_the_original)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "call 2f; mov rax, [rip + 2f]; ret" PADDING FUNCTION
                                     "2: add edx, 1000; add edx, 1000; add edx, 1000; ret"));
    assert_traces(&subject);
}

TEST(code_that_a_symbol_calls_data_is_refused)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION OBJECT "add edx, 1000; add edx, 1000; ret"));
    assert_int_equal(reason_of(&subject, 0), REASON_FOREIGN);
    assert_int_equal(subject.plan.moves.count, 0);
}

TEST(function_with_unknown_bytes_is_refused)
{
    SUBJECT subject = subject_of(ASSEMBLE(FUNCTION "add eax, 1000; .byte 0x06; ret" PADDING));
    assert_int_equal(reason_of(&subject, 0), REASON_UNDECODABLE);
    assert_int_equal(subject.plan.moves.count, 0);
}

TEST(cold_fragment_belongs_to_its_function)
{
    SUBJECT subject = subject_of(ASSEMBLE(
        FUNCTION
        "push rbx; cmp edi, 1; jb 2f; je 4f; 3: add eax, 1000; pop rbx; ret" PADDING FRAGMENT
        "2: add eax, 2000; jmp 3b; 4: add eax, 3000; pop rbx; ret"));
    assert_all_full(&subject, 1);
    assert_int_equal(subject.plan.fragments.count, 1);
    assert_traces(&subject);
}

TEST(fragment_that_starts_with_a_nop_and_a_landing_pad_is_no_function)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "push rbx; add eax, 1000; pop rbx; ret" PADDING FRAGMENT
                                     "nop" LANDING_PAD "add eax, 1000; pop rbx; ret"));
    assert_all_full(&subject, 1);
}

TEST(functions_are_found_by_calls_and_symbols_without_unwind_entries)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(SYMBOL "call 2f; add eax, 1000; ret" PADDING "2: add eax, 1000; ret"));
    assert_all_full(&subject, 2);
}

TEST(unreached_cases_of_an_indirect_jump_make_a_function_entry_only)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "add eax, 1000; jmp rdx; add eax, 1000; ret" PADDING));
    assert_int_equal(reason_of(&subject, 0), REASON_UNREACHED_CODE);
}

TEST(indirect_jump_is_not_checked_against_any_number_of_fragments)
{
    SUBJECT subject =
        subject_of(ASSEMBLE(FUNCTION "lea rdx, [rip + 2f]; 2: add eax, 1000; jz 3f" MARK
                                     "jmp rdx" PADDING "3:\n.rept 70" FRAGMENT
                                     "add eax, 1000; jmp 4f; 4:\n.endr" FRAGMENT "ret" PADDING));
    assert_int_equal(reason_of(&subject, 0), REASON_UNREACHED_CODE);
    assert_null(marked_move(&subject, 0));
}

TEST(context_switch_is_told_from_a_long_jump)
{
    SUBJECT subject = subject_of(
        ASSEMBLE(FUNCTION "mov [rdi + 128], rsp; mov rsp, [rsi + 128]" MARK "ret" PADDING FUNCTION
                          "add eax, 1000; mov rsp, [rdi + 128]" MARK "jmp rdx" PADDING));
    assert_int_equal(marked_move(&subject, 0)->probes, PROBE_SWAP);
    assert_int_equal(marked_move(&subject, 1)->probes, PROBE_UNWIND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_of_a_table_of_offsets_stay_reachable),
        cmocka_unit_test(cases_of_a_table_of_addresses_stay_reachable),
        cmocka_unit_test(labels_of_a_table_of_differences_stay_reachable),
        cmocka_unit_test(table_in_the_codes_segment_ends_where_the_next_one_starts),
        cmocka_unit_test(table_is_not_read_on_into_that_of_the_next_function),
        cmocka_unit_test(table_of_differences_is_read_in_the_codes_segment_too),
        cmocka_unit_test(offset_that_leads_to_constants_is_no_proof_of_code),
        cmocka_unit_test(calls_that_agree_prove_code_that_only_a_pointer_leads_to),
        cmocka_unit_test(computed_jump_may_land_on_any_instruction),
        cmocka_unit_test(table_that_leads_back_to_the_entry_never_counts_as_a_call),
        cmocka_unit_test(landing_pad_stays_reachable_and_its_exit_is_probed),
        cmocka_unit_test(return_site_stays_reachable),
        cmocka_unit_test(jump_over_a_lock_prefix_freezes_both_instructions),
        cmocka_unit_test(function_inside_another_instruction_is_refused),
        cmocka_unit_test(constant_that_looks_like_filler_is_not_overwritten),
        cmocka_unit_test(table_that_looks_like_filler_is_not_overwritten),
        cmocka_unit_test(data_that_looks_like_a_function_is_left_alone),
        cmocka_unit_test(code_that_reads_its_own_bytes_sees_the_original),
        cmocka_unit_test(code_that_a_symbol_calls_data_is_refused),
        cmocka_unit_test(function_with_unknown_bytes_is_refused),
        cmocka_unit_test(cold_fragment_belongs_to_its_function),
        cmocka_unit_test(fragment_that_starts_with_a_nop_and_a_landing_pad_is_no_function),
        cmocka_unit_test(functions_are_found_by_calls_and_symbols_without_unwind_entries),
        cmocka_unit_test(unreached_cases_of_an_indirect_jump_make_a_function_entry_only),
        cmocka_unit_test(indirect_jump_is_not_checked_against_any_number_of_fragments),
        cmocka_unit_test(context_switch_is_told_from_a_long_jump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
