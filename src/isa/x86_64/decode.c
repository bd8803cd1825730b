#include "isa/decode.h"

#include <string.h>

#include "isa/x86_64/zydis.h"

/* Register numbers, and the other fields of a ModRM byte that matter here. */
enum {
    RSP = 4,
    RBP = 5,
    MOD_REGISTER = 3,
    RM_SIB = 4,
    RM_RIP = 5
};
enum {
    FF_CALL = 2,
    FF_JUMP = 4
};

static bool is_prefix(uint8_t byte)
{
    return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 ||
           (byte & 0xfc) == 0xf0;
}

bool insn_reaches_far(const uint8_t *bytes, size_t length)
{
    size_t at = 0;
    while (at < length && is_prefix(bytes[at]))
        at++;
    return length - at > 4;
}

uint64_t insn_target(const uint8_t *bytes, size_t length, uint64_t address)
{
    if (!insn_reaches_far(bytes, length))
        return address + length + (int8_t)bytes[length - 1];
    int32_t offset;
    memcpy(&offset, bytes + length - sizeof offset, sizeof offset);
    return address + length + offset;
}

static unsigned reg_field(const ZydisDecodedInstruction *raw)
{
    return raw->raw.modrm.reg | raw->raw.rex.R << 3;
}

/* The register that the r/m operand is, or that its address starts from. */
static unsigned base_field(const ZydisDecodedInstruction *raw)
{
    bool has_sib = raw->raw.modrm.mod != MOD_REGISTER && raw->raw.modrm.rm == RM_SIB;
    return (has_sib ? raw->raw.sib.base : raw->raw.modrm.rm) | raw->raw.rex.B << 3;
}

static bool loads_stack(const ZydisDecodedInstruction *raw)
{
    bool to_reg = reg_field(raw) == RSP;
    bool between_registers = raw->raw.modrm.mod == MOD_REGISTER;
    if (raw->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return false;
    switch (raw->opcode) {
    case 0x5c: /* pop rsp */
        return !raw->raw.rex.B;
    case 0x87: /* xchg */
        return raw->raw.rex.W && (to_reg || (between_registers && base_field(raw) == RSP));
    case 0x89: /* mov r/m, reg */
        return raw->raw.rex.W && between_registers && base_field(raw) == RSP &&
               reg_field(raw) != RBP;
    case 0x8b: /* mov reg, r/m */
        return raw->raw.rex.W && to_reg && !(between_registers && base_field(raw) == RBP);
    case 0x8d: /* lea */
        return raw->raw.rex.W && to_reg && base_field(raw) != RSP && base_field(raw) != RBP;
    default:
        return false;
    }
}

static enum insn_kind transfer_kind(const ZydisDecodedInstruction *raw, enum insn_kind direct,
                                    enum insn_kind indirect)
{
    if (raw->raw.imm[0].is_relative)
        return direct;
    bool is_near = raw->raw.modrm.reg == FF_CALL || raw->raw.modrm.reg == FF_JUMP;
    if (is_near)
        return indirect;
    return direct == INSN_JUMP ? INSN_STOP : INSN_FIXED;
}

static enum insn_kind kind_of(const ZydisDecodedInstruction *raw)
{
    switch (raw->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return INSN_NOP;
    case ZYDIS_MNEMONIC_INT3:
        return INSN_BREAKPOINT;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return INSN_STOP;
    case ZYDIS_MNEMONIC_RET:
        return raw->opcode == 0xc3 || raw->opcode == 0xc2 ? INSN_RETURN : INSN_STOP;
    case ZYDIS_MNEMONIC_JMP:
        return transfer_kind(raw, INSN_JUMP, INSN_JUMP_INDIRECT);
    case ZYDIS_MNEMONIC_CALL:
        return transfer_kind(raw, INSN_CALL, INSN_CALL_INDIRECT);
    case ZYDIS_MNEMONIC_SYSCALL:
        return INSN_SYSCALL;
    case ZYDIS_MNEMONIC_ENDBR64:
        return INSN_LANDING;
    case ZYDIS_MNEMONIC_XBEGIN:
        return INSN_FIXED_BRANCH;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_SYSENTER:
        return INSN_FIXED;
    case ZYDIS_MNEMONIC_WRGSBASE:
        return INSN_TAKES_THREAD_REGISTER;
    default:
        if (raw->raw.imm[0].is_relative)
            return INSN_BRANCH;
        return loads_stack(raw) ? INSN_LOADS_STACK : INSN_PLAIN;
    }
}

/* What a displacement or an immediate is to us. */
enum field_use {
    FIELD_IGNORED,
    FIELD_SIGNED_32,
    FIELD_UNSIGNED_32,
    FIELD_64,
    FIELD_BRANCH_8,
    FIELD_BRANCH_32,
    FIELD_RELATIVE,
    FIELD_RELATIVE_ACCESS,
};

/* All that follows from an instruction's bytes before those two fields. */
union form {
    struct {
        uint32_t is_form : 1; /* else the word is the place of a node in a memo, or 0 */
        uint32_t length : 4, kind : 4;
        uint32_t displacement_at : 4, displacement : 3, immediate_at : 4, immediate : 3;
    };
    uint32_t word;
};

/* `telling_bytes` is how many the form follows from. */
static bool decode_form(const uint8_t *bytes, size_t available, union form *form,
                        size_t *telling_bytes)
{
    static _Thread_local ZydisDecoder decoder;
    static _Thread_local bool ready;
    if (!ready) {
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
        ready = true;
    }
    ZydisDecodedInstruction raw;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, available, &raw)))
        return false;
    const struct ZydisDecodedInstructionRawImm_ *immediate = &raw.raw.imm[0];
    *telling_bytes = raw.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ? raw.length
                     : raw.raw.disp.size                              ? raw.raw.disp.offset
                     : immediate->size                                ? immediate->offset
                                                                      : raw.length;
    *form = (union form){.is_form = true,
                         .length = raw.length,
                         .kind = kind_of(&raw),
                         .displacement_at = raw.raw.disp.offset,
                         .immediate_at = immediate->offset};
    if (immediate->is_relative) {
        form->immediate = immediate->size == 8 ? FIELD_BRANCH_8 : FIELD_BRANCH_32;
        /* Processors disagree on 16-bit offsets. */
        return immediate->size != 16;
    }
    if (immediate->size >= 32)
        form->immediate = immediate->size == 64  ? FIELD_64
                          : immediate->is_signed ? FIELD_SIGNED_32
                                                 : FIELD_UNSIGNED_32;
    if (raw.raw.disp.size == 32 && raw.raw.modrm.offset && raw.raw.modrm.mod == 0 &&
        raw.raw.modrm.rm == RM_RIP) {
        bool accesses = raw.mnemonic != ZYDIS_MNEMONIC_LEA && form->kind != INSN_NOP;
        form->displacement = accesses ? FIELD_RELATIVE_ACCESS : FIELD_RELATIVE;
        return raw.address_width == 64;
    }
    if (raw.raw.disp.size >= 32)
        form->displacement = raw.raw.disp.size == 64 ? FIELD_64 : FIELD_SIGNED_32;
    return true;
}

static uint64_t field_value(const uint8_t *field, enum field_use use)
{
    int32_t narrow;
    uint64_t wide;
    if (use == FIELD_IGNORED || use == FIELD_BRANCH_8)
        return use == FIELD_IGNORED ? 0 : (int8_t)*field;
    if (use == FIELD_64) {
        memcpy(&wide, field, sizeof wide);
        return wide;
    }
    memcpy(&narrow, field, sizeof narrow);
    return use == FIELD_UNSIGNED_32 ? (uint32_t)narrow : (uint64_t)narrow;
}

static void fill_in(union form form, const uint8_t *bytes, uint64_t address, struct insn *insn)
{
    uint64_t displacement = field_value(bytes + form.displacement_at, form.displacement);
    uint64_t immediate = field_value(bytes + form.immediate_at, form.immediate);
    bool is_branch = form.immediate >= FIELD_BRANCH_8;
    bool is_relative = form.displacement >= FIELD_RELATIVE;
    *insn = (struct insn){
        .length = form.length,
        .kind = form.kind,
        .relative_at = is_relative ? form.displacement_at : 0,
        .accesses_target = form.displacement == FIELD_RELATIVE_ACCESS,
        .target = is_branch || is_relative
                      ? address + form.length + (is_branch ? immediate : displacement)
                      : 0,
        .constants = {is_relative ? 0 : displacement, is_branch ? 0 : immediate},
    };
}

bool insn_decode(const uint8_t *bytes, size_t available, uint64_t address, struct insn *insn)
{
    union form form;
    size_t telling_bytes;
    if (!decode_form(bytes, available, &form, &telling_bytes))
        return false;
    fill_in(form, bytes, address, insn);
    return true;
}

/* A memo is a tree with a level for each telling byte. Compilers use a few thousand nodes. */
#define NODE_WORDS 256
#define MEMO_MOST_WORDS (8192 * NODE_WORDS)

static void remember(struct insn_memo *memo, const uint8_t *bytes, size_t count, union form form)
{
    if (memo->nodes.count + INSN_MOST_BYTES * NODE_WORDS > MEMO_MOST_WORDS)
        return;
    vector_resize(&memo->nodes, MAX(memo->nodes.count, NODE_WORDS));
    size_t at = bytes[0];
    for (size_t i = 1; i < count; i++) {
        if (!memo->nodes.items[at]) {
            memo->nodes.items[at] = memo->nodes.count;
            vector_resize(&memo->nodes, memo->nodes.count + NODE_WORDS);
        }
        at = memo->nodes.items[at] + bytes[i];
    }
    memo->nodes.items[at] = form.word;
}

bool insn_recall(struct insn_memo *memo, const uint8_t *bytes, size_t available, uint64_t address,
                 struct insn *insn)
{
    union form form = {.word = 0};
    size_t count = 0;
    if (memo->nodes.count && available) {
        do
            form.word = memo->nodes.items[form.word + bytes[count++]];
        while (form.word && !form.is_form && count < available);
    }
    if (!form.is_form) {
        if (!decode_form(bytes, available, &form, &count))
            return false;
        remember(memo, bytes, count, form);
    }
    if (form.length > available)
        return false;
    fill_in(form, bytes, address, insn);
    return true;
}
