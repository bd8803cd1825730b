/* How a function is cut into blocks, and moved whole. Each sample's first function is. */
#include "plan/subject.h"

#define CALLEE FUNCTION "9: add eax, 1000; add eax, 1000; ret" WALL

static struct subject planned(const struct sample *sample, bool is_counted)
{
    struct sample copy =
        sample_from(sample->bytes.items, sample->bytes.items + sample->bytes.count,
                    sample->notes.items, sample->notes.items + sample->notes.count);
    return subject_with(copy, &(struct plan_options){.omits_exits = is_counted,
                                                     .wants_blocks = (const bool[]){true},
                                                     .wants_blocks_count = 1});
}

/* Runs it both in order and counted, and gives the first. */
static struct subject traced(struct sample sample, enum block_refusal refusal)
{
    SUBJECT counted = planned(&sample, true);
    struct subject ordered = planned(&sample, false);
    sample_free(&sample);
    assert_string_equal(refusal_text(ordered.plan.functions.items[0].block_refusal),
                        refusal_text(refusal));
    assert_int_equal(ordered.plan.blocks.count > 0, refusal == REFUSAL_NONE);
    assert_traces(&counted);
    assert_traces(&ordered);
    return ordered;
}

static const struct plan_block *marked_block(const struct subject *subject, size_t index)
{
    uint32_t found =
        plan_block_at(&subject->plan, 0, sample_find(&subject->sample, NOTE_MARK, index));
    assert_int_not_equal(found, NO_INDEX);
    return &subject->plan.blocks.items[found];
}

TEST(block_ends_at_a_branch_or_a_call_and_before_a_target)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION MARK "cmp edi, 1; je 2f" MARK "add eax, 1000; call 9f" MARK
                                      "add eax, 1000; 2:" MARK "add eax, 1000; ret" WALL CALLEE),
               REFUSAL_NONE);
    assert_int_equal(subject.plan.blocks.count, 4);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(marked_block(&subject, i)->next, i + 1);
    assert_int_equal(marked_block(&subject, 0)->target, 3);
    assert_true(marked_block(&subject, 2)->flags & BLOCK_IS_ARRIVED_AT);
    assert_false(marked_block(&subject, 3)->flags & BLOCK_IS_ARRIVED_AT);

    struct plan found;
    plan_find_blocks(&subject.image, &(struct plan_options){0}, &found);
    assert_int_equal(found.blocks.count, 4 + 1);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(found.blocks.items[i].address, marked_block(&subject, i)->address);
    plan_free(&found);
}

TEST(loop_that_fills_many_block_logs_loses_no_block)
{
    SUBJECT subject = traced(ASSEMBLE(FUNCTION "lea ecx, [rdi + 200]; 2: test cl, 5; jp 3f; "
                                               "add eax, ecx; 3: sub ecx, 1; jnz 2b; ret" WALL),
                             REFUSAL_NONE);
}

TEST(flags_that_a_block_reads_or_returns_are_kept)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "cmp edi, 2; je 2f" MARK "jb 3f" MARK "add eax, 1000; 2:" MARK
                                 "shl eax, cl; inc eax; adc eax, 0; 3:" MARK "ret" WALL),
               REFUSAL_NONE);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(!!(marked_block(&subject, i)->flags & BLOCK_IGNORES_FLAGS), i == 1);
}

TEST(flags_that_a_callee_reads_are_kept)
{
    SUBJECT subject = traced(ASSEMBLE(FUNCTION "cmp edi, 2; je 2f; nop; 2:" MARK
                                               "call 8f; add eax, 1000; ret" WALL FUNCTION
                                               "8: adc eax, 1000; ret" WALL),
                             REFUSAL_NONE);
    assert_false(marked_block(&subject, 0)->flags & BLOCK_IGNORES_FLAGS);
}

TEST(call_keeps_its_place_and_so_its_return_address)
{
    SUBJECT subject = traced(ASSEMBLE(FUNCTION "add eax, 1000" MARK "call 8f" MARK
                                               "add eax, 1000; ret" WALL FUNCTION
                                               "8: mov rdx, [rsp]; nop; ret" WALL),
                             REFUSAL_NONE);
    assert_int_equal(marked_door(&subject, 0), DOOR_IN_PLACE);
    assert_int_equal(marked_door(&subject, 1), DOOR_NEAR);
}

TEST(call_that_another_returns_to_gets_a_call_for_a_door)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "add eax, 1000; call 9f" MARK "call 9f" MARK
                                 "mov edi, eax; call 9f; add eax, 1000; ret" WALL CALLEE),
               REFUSAL_NONE);
    assert_int_equal(marked_door(&subject, 0), DOOR_CALL);
    assert_int_equal(marked_door(&subject, 1), DOOR_CALL);
}

TEST(branches_with_no_long_form_have_both_edges)
{
    SUBJECT subject = traced(
        ASSEMBLE(FUNCTION
                 "mov ecx, edi; jrcxz 3f; 2: add eax, 1000; loop 2b; 3: add eax, 7; ret" WALL),
        REFUSAL_NONE);
}

TEST(landing_marks_stay_where_they_are)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION MARK "endbr64; 2: sub edi, 1; jg 2b; lea rax, [rip + 3f]; "
                                      "jz 3f; jmp rax; 3:" MARK "endbr64; add edx, 1000; ret" WALL),
               REFUSAL_NONE);
    assert_null(marked_move(&subject, 0));
    assert_null(marked_move(&subject, 1));
}

TEST(sleds_still_send_their_events)
{
    SUBJECT subject = traced(ASSEMBLE(FUNCTION "nop" ENTRY_SLED "cmp edi, 1; je 2f" EVENT_SLED(
                                 ".nops 8") TAIL_SLED "jmp 9f; 2:" EXIT_SLED CALLEE),
                             REFUSAL_NONE);
    size_t events = 0;
    vector_each (move, &subject.plan.moves)
        events += move->probes == PROBE_EVENT;
    assert_int_equal(events, 1);
}

TEST(function_with_no_room_at_a_return_keeps_its_calls)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "add eax, 1000; call 9f; ret" WALL CALLEE), REFUSAL_NO_ROOM);
    assert_int_equal(reason_of(&subject, 0), REASON_NO_ROOM_AT_EXIT);
}

TEST(function_with_an_instruction_that_cannot_move_keeps_its_calls)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION
                        "add eax, 1000; cmp edi, 99; jne 2f; int 0x80; 2: add eax, 1000; ret" WALL),
               REFUSAL_FIXED);
    assert_int_equal(reason_of(&subject, 0), REASON_NONE);
}

TEST(function_with_a_watched_system_call_keeps_its_calls)
{
    SUBJECT subject = traced(
        ASSEMBLE(
            FUNCTION
            "add eax, 1000; cmp edi, 99; jne 2f; mov eax, 57; syscall; 2: add eax, 1000; ret" WALL),
        REFUSAL_SYSTEM);
    assert_int_equal(reason_of(&subject, 0), REASON_NONE);
}

TEST(function_with_hidden_targets_keeps_its_calls)
{
    SUBJECT subject =
        traced(ASSEMBLE(FUNCTION "add eax, 1000; lea rdx, [rip + 2f]; add rdx, 6; jmp rdx;"
                                 "2: add eax, 1000; ret; add eax, 2000; ret" WALL),
               REFUSAL_HIDDEN_TARGETS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(block_ends_at_a_branch_or_a_call_and_before_a_target),
        cmocka_unit_test(loop_that_fills_many_block_logs_loses_no_block),
        cmocka_unit_test(flags_that_a_block_reads_or_returns_are_kept),
        cmocka_unit_test(flags_that_a_callee_reads_are_kept),
        cmocka_unit_test(call_keeps_its_place_and_so_its_return_address),
        cmocka_unit_test(call_that_another_returns_to_gets_a_call_for_a_door),
        cmocka_unit_test(branches_with_no_long_form_have_both_edges),
        cmocka_unit_test(landing_marks_stay_where_they_are),
        cmocka_unit_test(sleds_still_send_their_events),
        cmocka_unit_test(function_with_no_room_at_a_return_keeps_its_calls),
        cmocka_unit_test(function_with_an_instruction_that_cannot_move_keeps_its_calls),
        cmocka_unit_test(function_with_a_watched_system_call_keeps_its_calls),
        cmocka_unit_test(function_with_hidden_targets_keeps_its_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
