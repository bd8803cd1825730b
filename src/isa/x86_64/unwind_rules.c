#include "isa/unwind_rules.h"

#include <dwarf.h>

#include "agent/layout.h"
#include "agent/x86_64/probe.h"

#define PUT(out, ...)                                                                              \
    buffer_bytes(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
#define FIELD(name) DW_OP_plus_uconst, offsetof(struct stub_area, name)
#define LITERAL(value) (DW_OP_lit0 + (value))

/* DWARF's register numbers. */
enum {
    RSP = 7,
    PC = 16
};
enum {
    WORD = 8,
    LENGTH_SIZE = 4
};

/* The first bytes of a probe's instructions. A stub has no other call, and a `push` only after that
 * `lea`. */
enum {
    CALL_OPCODE = 0xe8
};
#define SKIP_RED_ZONE 0x8024648d48ULL     /* lea rsp, [rsp - 128] */
#define LEAVE_PROBE 0x0000008824a48d48ULL /* lea rsp, [rsp + 136] */

static size_t begin_entry(buffer *section, uint32_t common_entry)
{
    buffer_unsigned(section, 0, LENGTH_SIZE);
    buffer_unsigned(section, common_entry, LENGTH_SIZE);
    return section->count - LENGTH_SIZE;
}

static void end_entry(buffer *section, size_t start)
{
    while (section->count % LENGTH_SIZE)
        PUT(section, DW_CFA_nop);
    uint32_t length = section->count - start;
    memcpy(section->items + start - LENGTH_SIZE, &length, LENGTH_SIZE);
}

/* Returns the offset after it, for `aim`. */
static size_t put_jump(buffer *code, uint8_t opcode)
{
    PUT(code, opcode, 0, 0);
    return code->count;
}

static void aim(buffer *code, size_t jump, size_t target)
{
    int16_t distance = (int16_t)(target - jump);
    memcpy(code->items + jump - sizeof distance, &distance, sizeof distance);
}

/* Adds `amount` to the top of the stack if the `size` bytes at PC + `offset` are `value`. */
static void put_add_if_code_is(buffer *code, int offset, uint8_t size, uint64_t value,
                               uint8_t amount)
{
    PUT(code, DW_OP_breg0 + PC, offset & 0x7f, DW_OP_deref_size, size, DW_OP_constu);
    buffer_varint(code, value);
    PUT(code, DW_OP_eq, DW_OP_const1u, amount, DW_OP_mul, DW_OP_plus);
}

static void put_stack_pointer(buffer *code)
{
    PUT(code, DW_OP_breg0 + RSP, 0);
    put_add_if_code_is(code, 0, 1, CALL_OPCODE, RED_ZONE + WORD);
    put_add_if_code_is(code, 0, WORD, LEAVE_PROBE, RED_ZONE + WORD);
    put_add_if_code_is(code, -PROBE_PUSH_AT, PROBE_PUSH_AT, SKIP_RED_ZONE, RED_ZONE);
}

/* Leaves the area that holds PC. */
static void put_find_area(buffer *code, uint64_t areas)
{
    PUT(code, DW_OP_const8u);
    buffer_unsigned(code, areas - sizeof(struct stub_area), WORD);
    size_t next = code->count;
    PUT(code, DW_OP_plus_uconst, sizeof(struct stub_area));
    PUT(code, DW_OP_dup, FIELD(code_end), DW_OP_deref, LITERAL(0), DW_OP_eq);
    aim(code, put_jump(code, DW_OP_bra), next);
    PUT(code, DW_OP_breg0 + PC, 0, DW_OP_over, FIELD(start), DW_OP_deref, DW_OP_lt);
    aim(code, put_jump(code, DW_OP_bra), next);
    PUT(code, DW_OP_breg0 + PC, 0, DW_OP_over, FIELD(start), DW_OP_deref, DW_OP_minus);
    PUT(code, DW_OP_over, FIELD(points), DW_OP_deref_size, 4, DW_OP_ge);
    aim(code, put_jump(code, DW_OP_bra), next);
}

/* A binary search for the last point at or before PC. The stack holds: area, point, count. */
static void put_original_address(buffer *code, uint64_t areas)
{
    put_find_area(code, areas);
    PUT(code, DW_OP_dup, FIELD(start), DW_OP_deref, DW_OP_over, FIELD(points), DW_OP_deref_size, 4,
        DW_OP_plus);
    PUT(code, DW_OP_over, FIELD(point_count), DW_OP_deref_size, 4);
    size_t halve = code->count;
    /* The candidate is half the count further on. */
    PUT(code, DW_OP_over, DW_OP_over, LITERAL(1), DW_OP_shr, LITERAL(sizeof(struct point)),
        DW_OP_mul, DW_OP_plus);
    PUT(code, DW_OP_dup, DW_OP_deref_size, 4, DW_OP_const4u, 0xff, 0xff, 0xff, 0x7f, DW_OP_and);
    PUT(code, DW_OP_pick, 4, FIELD(start), DW_OP_deref, DW_OP_plus, DW_OP_breg0 + PC, 0, DW_OP_gt);
    size_t too_far = put_jump(code, DW_OP_bra);
    PUT(code, DW_OP_rot, DW_OP_swap); /* the candidate takes the point's place */
    aim(code, too_far, code->count);
    PUT(code, DW_OP_drop, DW_OP_plus_uconst, 1, LITERAL(1), DW_OP_shr, DW_OP_dup, LITERAL(1),
        DW_OP_gt);
    aim(code, put_jump(code, DW_OP_bra), halve);
    /* One past the instruction's start, as a debugger looks a caller up one byte earlier. */
    PUT(code, DW_OP_drop, DW_OP_plus_uconst, sizeof(uint32_t), DW_OP_deref_size, 4);
    PUT(code, DW_OP_const4u, 0xff, 0xff, 0xff, 0x7f, DW_OP_and);
    PUT(code, DW_OP_swap, FIELD(code_start), DW_OP_deref, DW_OP_plus, DW_OP_plus_uconst, 1);
}

static void put_block(buffer *section, buffer *code)
{
    buffer_varint(section, code->count);
    buffer_bytes(section, code->items, code->count);
    code->count = 0;
}

void unwind_rules_for_stubs(buffer *section, uint64_t areas)
{
    auto_vector buffer code = {0};
    size_t entry = begin_entry(section, UINT32_MAX);
    PUT(section, 1, 0, 1, -WORD & 0x7f,
        PC); /* version, no augmentation, the two factors, the return address */
    PUT(section, DW_CFA_def_cfa_expression);
    put_stack_pointer(&code);
    put_block(section, &code);
    PUT(section, DW_CFA_val_expression, PC);
    put_original_address(&code, areas);
    put_block(section, &code);
    end_entry(section, entry);
}

static size_t begin_range(buffer *section, uint64_t start, uint64_t size)
{
    size_t entry = begin_entry(section, 0);
    buffer_unsigned(section, start, WORD);
    buffer_unsigned(section, size, WORD);
    return entry;
}

void unwind_rules_add_stubs(buffer *section, uint64_t start, uint64_t size)
{
    end_entry(section, begin_range(section, start, size));
}

/* The vDSO has no room for a row of rules for each routine. But nothing else in them starts with
 * the byte of one of their pushes or pops, so that byte tells how deep the return address lies. */
void unwind_rules_add_routines(buffer *section, uint64_t start, uint64_t end)
{
    static const struct {
        uint8_t opcode, words;
    } steps[] = {
        {0x50, 0}, {0x51, 1}, {0x52, 2}, {0x56, 3},  /* push rax, rcx, rdx, rsi */
        {0x5a, 3}, {0x59, 2}, {0x58, 1}, {0xc3, 0}}; /* after pop rsi: rdx, rcx, rax; ret */
    const uint8_t most_words = 4;
    auto_vector buffer code = {0};
    size_t entry = begin_range(section, start, end - start);
    PUT(&code, DW_OP_breg0 + RSP, (most_words + 1) * WORD, LITERAL(0));
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        put_add_if_code_is(&code, 0, 1, steps[i].opcode, (most_words - steps[i].words) * WORD);
    PUT(&code, DW_OP_minus);
    PUT(section, DW_CFA_def_cfa_expression);
    put_block(section, &code);
    PUT(section, DW_CFA_offset | PC, 1);
    end_entry(section, entry);
}
