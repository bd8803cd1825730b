#include "binary/sample.h"
#include "isa/decode.h"
#include "support/test.h"

#define MOST_INSTRUCTIONS 16

/* Lists a sample's instructions, the last one first. */
static size_t run_of(const struct sample *sample, struct insn_bytes run[MOST_INSTRUCTIONS])
{
    size_t count = 0;
    struct insn insn;
    for (size_t at = 0; at < sample->bytes.count; at += insn.length) {
        assert_true(insn_decode(sample->bytes.items + at, sample->bytes.count - at, at, &insn));
        memmove(run + 1, run, count++ * sizeof *run);
        run[0] = (struct insn_bytes){sample->bytes.items + at, insn.length};
    }
    return count;
}

static void assert_all_are(struct sample sample, enum insn_kind kind)
{
    struct insn insn;
    for (size_t at = 0; at < sample.bytes.count; at += insn.length) {
        assert_true(insn_decode(sample.bytes.items + at, sample.bytes.count - at, at, &insn));
        assert_int_equal(insn.kind, kind);
        if (insn_has_target(kind))
            assert_int_equal(insn_target(sample.bytes.items + at, insn.length, at), insn.target);
    }
    sample_free(&sample);
}

static int64_t syscall_number(struct sample sample)
{
    struct insn_bytes run[MOST_INSTRUCTIONS];
    int64_t number = idiom_syscall_number(run, run_of(&sample, run));
    sample_free(&sample);
    return number;
}

static enum jump_style jump_style(struct sample sample)
{
    struct insn_bytes run[MOST_INSTRUCTIONS];
    enum jump_style style = idiom_jump_style(run, run_of(&sample, run));
    sample_free(&sample);
    return style;
}

TEST(prefixes_do_not_hide_a_transfer)
{
    assert_all_are(ASSEMBLE("ret; rep ret; .byte 0xf2; ret; ret 8"), INSN_RETURN);
    assert_all_are(
        ASSEMBLE("2: jz 2b; .byte 0x2e, 0x3e, 0x2e; jz 2b; jecxz 2b; loopne 2b; jz 2b + 1000"),
        INSN_BRANCH);
    assert_all_are(ASSEMBLE("2: call 2b; .byte 0x66, 0x66, 0x48; call 2b; .byte 0x67; call 2b"),
                   INSN_CALL);
    assert_all_are(ASSEMBLE("jmp rax; .byte 0x3e; jmp rax; jmp [rsp + 8]"), INSN_JUMP_INDIRECT);
}

TEST(only_a_foreign_value_counts_as_a_new_stack)
{
    assert_all_are(
        ASSEMBLE("mov rsp, rax; mov rsp, [rdi]; xchg rsp, rdx; pop rsp; lea rsp, [r13 + 8]"),
        INSN_LOADS_STACK);
    assert_all_are(ASSEMBLE("mov rsp, rbp; lea rsp, [rbp - 8]; lea rsp, [rsp + 8]; leave; pop r12; "
                            "mov r12, rax; mov [rsp], rax"),
                   INSN_PLAIN);
}

TEST(system_call_number_is_followed_through_registers)
{
    assert_int_equal(syscall_number(ASSEMBLE("mov esi, 56; mov eax, esi; xor edi, edi; syscall")),
                     56);
    assert_int_equal(syscall_number(ASSEMBLE("xor eax, eax; syscall")), 0);
}

TEST(system_call_number_is_unknown_after_any_other_write)
{
    assert_int_equal(syscall_number(ASSEMBLE("mov eax, 1; mov al, 56; syscall")), -1);
    assert_int_equal(syscall_number(ASSEMBLE("mov eax, 1; cmovz eax, esi; syscall")), -1);
    assert_int_equal(syscall_number(ASSEMBLE("mov eax, 1; mul esi; syscall")), -1);
    assert_int_equal(syscall_number(ASSEMBLE("mov eax, 1; syscall; syscall")), -1);
    assert_int_equal(syscall_number(ASSEMBLE("mov eax, 1; call rdx; syscall")), -1);
}

TEST(indirect_jumps_are_told_apart_by_how_their_target_is_made)
{
    assert_int_equal(jump_style(ASSEMBLE("mov rax, [rdi]; jmp rax")), JUMP_TO_POINTER);
    assert_int_equal(
        jump_style(ASSEMBLE("movsxd rax, dword ptr [rdx + 4 * rax]; add rax, rdx; jmp rax")),
        JUMP_BY_TABLE);
    assert_int_equal(jump_style(ASSEMBLE("mov eax, [rdx + rax]; cdqe; add rax, rdx; jmp rax")),
                     JUMP_BY_TABLE);
    assert_int_equal(jump_style(ASSEMBLE("shl ecx, 6; add rcx, rdx; jmp rcx")), JUMP_BY_SUM);
}

TEST(a_memo_gives_what_decoding_does)
{
    /* Prefixes and escapes are made likely, and so are repeats of whole beginnings. */
    static const uint8_t likely_bytes[] = {0x0f, 0x0f, 0x48, 0x66, 0x67, 0xc4, 0xc5, 0x62,
                                           0x05, 0x04, 0x25, 0x8d, 0xc7, 0xa1, 0xe8, 0xb8};
    struct insn_memo memo = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 400000; i++) {
        uint8_t bytes[INSN_MOST_BYTES];
        for (size_t k = 0; k < sizeof bytes; k++)
            bytes[k] = k < 4 && random_below(&seed, 4)
                           ? likely_bytes[random_below(&seed, sizeof likely_bytes)]
                           : random_below(&seed, 256);
        size_t available =
            random_below(&seed, 4) ? sizeof bytes : random_below(&seed, sizeof bytes);
        struct insn decoded, recalled;
        bool decodes = insn_decode(bytes, available, i, &decoded);
        assert_int_equal(insn_recall(&memo, bytes, available, i, &recalled), decodes);
        if (!decodes)
            continue;
        assert_true(recalled.length == decoded.length && recalled.kind == decoded.kind &&
                    recalled.relative_at == decoded.relative_at &&
                    recalled.accesses_target == decoded.accesses_target);
        assert_int_equal(recalled.target, decoded.target);
        assert_memory_equal(recalled.constants, decoded.constants, sizeof decoded.constants);
    }
    insn_memo_free(&memo);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_do_not_hide_a_transfer),
        cmocka_unit_test(only_a_foreign_value_counts_as_a_new_stack),
        cmocka_unit_test(system_call_number_is_followed_through_registers),
        cmocka_unit_test(system_call_number_is_unknown_after_any_other_write),
        cmocka_unit_test(indirect_jumps_are_told_apart_by_how_their_target_is_made),
        cmocka_unit_test(a_memo_gives_what_decoding_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
