#include "arch/decode.h"

#include <string.h>

#include "arch/x86_64/zydis.h"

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

bool insn_decode(const uint8_t *bytes, size_t available, uint64_t address, struct insn *insn)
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

    *insn = (struct insn){.length = raw.length, .kind = kind_of(&raw)};
    if (raw.raw.imm[0].is_relative) {
        insn->target = address + raw.length + raw.raw.imm[0].value.s;
        /* Processors disagree on 16-bit offsets. */
        return raw.raw.imm[0].size != 16;
    }
    if (raw.raw.disp.size == 32 && raw.raw.modrm.offset && raw.raw.modrm.mod == 0 &&
        raw.raw.modrm.rm == RM_RIP) {
        if (raw.address_width != 64)
            return false;
        insn->relative_at = raw.raw.disp.offset;
        insn->target = address + raw.length + raw.raw.disp.value;
        insn->accesses_target = raw.mnemonic != ZYDIS_MNEMONIC_LEA && insn->kind != INSN_NOP;
    } else if (raw.raw.disp.size >= 32) {
        insn->constants[0] = raw.raw.disp.value;
    }
    if (raw.raw.imm[0].size >= 32)
        insn->constants[1] = raw.raw.imm[0].value.u;
    return true;
}
