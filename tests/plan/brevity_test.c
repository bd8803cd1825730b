#include "plan/subject.h"

static bool is_brief(struct sample sample)
{
    SUBJECT subject = subject_of(sample);
    assert_int_equal(reason_of(&subject, 0), REASON_NONE);
    return subject.plan.functions.items[0].is_brief;
}

#define CALLEE FUNCTION "9: mov eax, 1000; ret"

TEST(a_few_quick_instructions_are_brief_whichever_way_they_branch)
{
    assert_true(is_brief(ASSEMBLE(FUNCTION "mov eax, [rdi + 1000]; ret")));
    assert_true(is_brief(ASSEMBLE(FUNCTION "mov eax, 1000; jmp 3f; 2: add eax, 1000; ret;"
                                           "3: test edi, edi; js 2b; imul eax, 1000; ret")));
}

TEST(a_function_that_makes_a_tail_call_is_not_brief)
{
    assert_false(
        is_brief(ASSEMBLE(FUNCTION "mov edi, 1000; jmp 9f" SYMBOL "9: mov eax, 1000; ret")));
}

TEST(a_call_that_never_returns_does_not_count)
{
    assert_true(is_brief(ASSEMBLE(FUNCTION "cmp edi, 1000; js 2f; mov eax, 1000; ret;"
                                           "2: push rax; call 9f" CALLEE)));
}

TEST(a_call_on_any_way_to_an_exit_is_not_brief)
{
    assert_false(is_brief(ASSEMBLE(FUNCTION "cmp edi, 1000; js 2f; call 9f;"
                                            "2: mov eax, 1000; ret" CALLEE)));
}

TEST(a_loop_is_not_brief)
{
    assert_false(
        is_brief(ASSEMBLE(FUNCTION "mov eax, 1000; 2: sub eax, 1000; jns 2b; mov eax, 1000; ret")));
    assert_false(is_brief(ASSEMBLE(FUNCTION "2: sub edi, 1000; jns 2b; mov eax, 1000; ret")));
}

TEST(the_longest_way_decides)
{
    assert_false(is_brief(ASSEMBLE(FUNCTION "cmp edi, 1000; js 2f; .rept 50; inc eax; .endr;"
                                            "2: mov eax, 1000; ret")));
}

TEST(an_instruction_that_may_take_long_is_not_brief)
{
#define ASSERT_SLOW(text)                                                                          \
    assert_false(is_brief(ASSEMBLE(FUNCTION "mov ecx, 1000;" text "; mov eax, 1000; ret")))
    ASSERT_SLOW("rep stosb");
    ASSERT_SLOW("div rcx");
    ASSERT_SLOW("sqrtsd xmm0, xmm0");
    ASSERT_SLOW("lock inc dword ptr [rdi]");
    ASSERT_SLOW("xchg [rdi], eax");
    ASSERT_SLOW("pause");
    ASSERT_SLOW("cpuid");
    ASSERT_SLOW("fsin");
    ASSERT_SLOW("mov eax, 39; syscall");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_few_quick_instructions_are_brief_whichever_way_they_branch),
        cmocka_unit_test(a_function_that_makes_a_tail_call_is_not_brief),
        cmocka_unit_test(a_call_that_never_returns_does_not_count),
        cmocka_unit_test(a_call_on_any_way_to_an_exit_is_not_brief),
        cmocka_unit_test(a_loop_is_not_brief),
        cmocka_unit_test(the_longest_way_decides),
        cmocka_unit_test(an_instruction_that_may_take_long_is_not_brief),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
