#include "base/map.h"
#include "base/vector.h"
#include "isa/decode.h"
#include "isa/x86_64/zydis.h"

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister whole)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           whole_register(operand->reg.value) == whole;
}

/* The index, from `first` on, of the instruction that last wrote the register; else `count`. */
static size_t find_writer(const struct insn_bytes *run, size_t first, size_t count,
                          ZydisRegister whole, struct decoded *writer)
{
    for (size_t at = first; at < count; at++) {
        if (!decode_fully(run[at].bytes, run[at].length, writer) ||
            writer->insn.mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
            writer->insn.mnemonic == ZYDIS_MNEMONIC_CALL)
            return count;
        for (size_t i = 0; i < writer->insn.operand_count; i++)
            if (is_register(&writer->operands[i], whole) &&
                (writer->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
                return at;
    }
    return count;
}

static bool holds_table_entry(const struct insn_bytes *run, size_t first, size_t count,
                              ZydisRegister whole)
{
    struct decoded writer;
    if (find_writer(run, first, count, whole, &writer) == count)
        return false;
    return writer.insn.mnemonic == ZYDIS_MNEMONIC_CDQE ||
           (writer.insn.mnemonic == ZYDIS_MNEMONIC_MOVSXD &&
            writer.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY);
}

enum jump_style idiom_jump_style(const struct insn_bytes *run, size_t count)
{
    struct decoded jump, sum;
    if (!decode_fully(run[0].bytes, run[0].length, &jump) ||
        jump.operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
        return JUMP_TO_POINTER;
    ZydisRegister target = jump.operands[0].reg.value;
    size_t at = find_writer(run, 1, count, target, &sum);
    if (at == count)
        return JUMP_TO_POINTER;

    const ZydisDecodedOperand *source = &sum.operands[1];
    ZydisRegister terms[2] = {target, ZYDIS_REGISTER_NONE};
    if (sum.insn.mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index != ZYDIS_REGISTER_NONE) {
        terms[0] = source->mem.base;
        terms[1] = source->mem.index;
    } else if (sum.insn.mnemonic != ZYDIS_MNEMONIC_ADD && sum.insn.mnemonic != ZYDIS_MNEMONIC_SUB) {
        return JUMP_TO_POINTER;
    } else if (source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        terms[1] = source->reg.value;
    }
    for (size_t i = 0; i < 2; i++)
        if (terms[i] != ZYDIS_REGISTER_NONE && holds_table_entry(run, at + 1, count, terms[i]))
            return JUMP_BY_TABLE;
    return JUMP_BY_SUM;
}

int64_t idiom_syscall_number(const struct insn_bytes *run, size_t count)
{
    ZydisRegister holder = ZYDIS_REGISTER_RAX;
    struct decoded writer;
    for (size_t at = 0; (at = find_writer(run, at + 1, count, holder, &writer)) < count;) {
        const ZydisDecodedOperand *source = &writer.operands[1];
        if (writer.insn.operand_width < 32)
            return -1;
        if (writer.insn.mnemonic == ZYDIS_MNEMONIC_XOR && is_register(source, holder))
            return 0;
        if (writer.insn.mnemonic != ZYDIS_MNEMONIC_MOV || source->type == ZYDIS_OPERAND_TYPE_MEMORY)
            return -1;
        if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return source->imm.value.s;
        holder = whole_register(source->reg.value);
    }
    return -1;
}

enum stack_use idiom_stack_use(struct insn_bytes insn)
{
    struct decoded decoded;
    if (!decode_fully(insn.bytes, insn.length, &decoded))
        return STACK_UNUSED;
    const ZydisDecodedOperand *to = &decoded.operands[0], *from = &decoded.operands[1];
    switch (decoded.insn.mnemonic) {
    case ZYDIS_MNEMONIC_LEAVE:
        return STACK_RESTORED;
    case ZYDIS_MNEMONIC_AND:
        return is_register(to, ZYDIS_REGISTER_RSP) ? STACK_ALIGNED : STACK_UNUSED;
    case ZYDIS_MNEMONIC_XCHG:
        return is_register(to, ZYDIS_REGISTER_RSP) || is_register(from, ZYDIS_REGISTER_RSP)
                   ? STACK_STORED
                   : STACK_UNUSED;
    case ZYDIS_MNEMONIC_MOV:
        if (is_register(to, ZYDIS_REGISTER_RSP) && is_register(from, ZYDIS_REGISTER_RBP))
            return STACK_RESTORED;
        if (!is_register(from, ZYDIS_REGISTER_RSP))
            return STACK_UNUSED;
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (is_register(to, ZYDIS_REGISTER_RSP) && from->mem.base == ZYDIS_REGISTER_RBP)
            return STACK_RESTORED;
        if (from->mem.base != ZYDIS_REGISTER_RSP)
            return STACK_UNUSED;
        break;
    default:
        return STACK_UNUSED;
    }
    if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return STACK_STORED;
    return is_register(to, ZYDIS_REGISTER_RBP) || is_register(to, ZYDIS_REGISTER_RSP)
               ? STACK_UNUSED
               : STACK_COPIED;
}

const uint16_t all_arithmetic_flags = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF |
                                      ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;

static struct flag_effect decode_flag_effect(struct insn_bytes insn)
{
    struct decoded decoded;
    if (!decode_fully(insn.bytes, insn.length, &decoded))
        return (struct flag_effect){.read = all_arithmetic_flags};
    const ZydisAccessedFlags *flags = decoded.insn.cpu_flags;
    uint16_t written =
        (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & all_arithmetic_flags;
    /* The kernel hands them back as they were, and a repeated comparison tests its own. */
    if (decoded.insn.meta.category == ZYDIS_CATEGORY_SYSCALL)
        return (struct flag_effect){0};
    if (decoded.insn.meta.category == ZYDIS_CATEGORY_STRINGOP)
        return (struct flag_effect){.written = written};
    return (struct flag_effect){flags->tested & all_arithmetic_flags, written};
}

/* The two bytes after a REX prefix settle it for most, which spares decoding millions. */
struct flag_effect idiom_flag_effect(struct insn_bytes insn)
{
    static _Thread_local struct {
        uint16_t key_plus_one;
        struct flag_effect effect;
    } known[1 << 10];
    size_t at = (insn.bytes[0] & 0xf0) == 0x40 && insn.length > 1;
    uint8_t opcode = insn.bytes[at], next = at + 1 < insn.length ? insn.bytes[at + 1] : 0;
    bool is_escape = (opcode & 0xf0) == 0x40 || (opcode & 0xe7) == 0x26 ||
                     (opcode & 0xf8) == 0x60 || (opcode & 0xfc) == 0xf0 ||
                     (opcode & 0xfe) == 0xc4 || opcode == 0x8f ||
                     (opcode == 0x0f && (next == 0x38 || next == 0x3a || next < 0x10 ||
                                         next == 0xae || next == 0xba || next == 0xc7));
    uint16_t key = opcode << 8 | next;
    if (is_escape || key == UINT16_MAX)
        return decode_flag_effect(insn);
    __auto_type entry = &known[key * HASH_SPREAD >> (64 - 10)];
    if (entry->key_plus_one != key + 1) {
        entry->key_plus_one = key + 1;
        entry->effect = decode_flag_effect(insn);
    }
    return entry->effect;
}

enum flag_use idiom_flag_use(struct insn_bytes insn)
{
    const ZydisAccessedFlagsMask arithmetic = all_arithmetic_flags;
    struct decoded decoded;
    if (!decode_fully(insn.bytes, insn.length, &decoded))
        return FLAGS_READ;
    const ZydisAccessedFlags *flags = decoded.insn.cpu_flags;
    switch (decoded.insn.meta.category) {
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return FLAGS_READ;
    /* With a count of 0, these write no flag. */
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_STRINGOP:
        return flags->tested & arithmetic ? FLAGS_READ : FLAGS_PASSED_ON;
    default:
        if (flags->tested & arithmetic)
            return FLAGS_READ;
        /* A flag that is left undefined often keeps its value. Logic clears the adjust flag. */
        return arithmetic & ~(flags->modified | flags->set_0 | flags->set_1 |
                              (flags->undefined & ZYDIS_CPUFLAG_AF))
                   ? FLAGS_PASSED_ON
                   : FLAGS_REPLACED;
    }
}

bool idiom_ends_in_syscall(struct insn_bytes code)
{
    static const uint8_t syscall[] = {0x0f, 0x05};
    return code.length >= sizeof syscall &&
           memcmp(code.bytes + code.length - sizeof syscall, syscall, sizeof syscall) == 0;
}

uint64_t idiom_last_callee(struct insn_bytes code, uint64_t end)
{
    const size_t size = 5;
    const uint8_t opcode = 0xe8;
    if (code.length < size || code.bytes[code.length - size] != opcode)
        return 0;
    return insn_target(code.bytes + code.length - size, size, end - size);
}

bool idiom_repeats(struct insn_bytes insn)
{
    struct decoded decoded;
    return decode_fully(insn.bytes, insn.length, &decoded) &&
           decoded.insn.attributes &
               (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

bool idiom_is_quick(struct insn_bytes insn)
{
    struct decoded decoded;
    if (!decode_fully(insn.bytes, insn.length, &decoded) ||
        decoded.insn.attributes & ZYDIS_ATTRIB_HAS_LOCK)
        return false;
    const char *name = ZydisMnemonicGetString(decoded.insn.mnemonic);
    static const char *const slow_parts[] = {"div",   "sqrt",  "xchg",     "gather",
                                             "fence", "mxcsr", "maskmovd", "pdep"};
    for (size_t i = 0; i < COUNT_OF(slow_parts); i++)
        if (strstr(name, slow_parts[i]))
            return false;
    switch (decoded.insn.meta.category) {
    case ZYDIS_CATEGORY_AVX:
    case ZYDIS_CATEGORY_AVX2:
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_BMI1:
    case ZYDIS_CATEGORY_BMI2:
    case ZYDIS_CATEGORY_BROADCAST:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_LZCNT:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_SSE:
    case ZYDIS_CATEGORY_VFMA:
        return true;
    default:
        return decoded.insn.mnemonic == ZYDIS_MNEMONIC_LEA ||
               decoded.insn.mnemonic == ZYDIS_MNEMONIC_LEAVE;
    }
}
