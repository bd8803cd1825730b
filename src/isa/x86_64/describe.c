#include "isa/describe.h"

#include <string.h>

#include "agent/x86_64/probe.h"
#include "base/map.h"
#include "isa/x86_64/zydis.h"

/* Most of what is described is one of these, or a plain probe, and so is known by its bytes. Those
 * are spelled out again, so that a fault of the emitter's doesn't pass. */
enum {
    NEAR_CALL = 0xe8,
    NEAR_JUMP = 0xe9,
    NEAR_SIZE = 5,
};

static uint64_t near_target(const uint8_t *bytes, uint64_t address)
{
    int32_t offset;
    memcpy(&offset, bytes + 1, sizeof offset);
    return address + NEAR_SIZE + offset;
}

/* Instructions of a stub, read one after another. */
struct walk {
    const uint8_t *bytes;
    size_t available, at;
    uint64_t address;
    struct decoded last;
};

static uint64_t mixed(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * HASH_SPREAD;
    return hash ^ hash >> 29;
}

static uint64_t absolute(const struct decoded *decoded, size_t operand, uint64_t address)
{
    ZyanU64 result = 0;
    ZydisCalcAbsoluteAddress(&decoded->insn, &decoded->operands[operand], address, &result);
    return result;
}

static uint64_t meaning_of_operands(const struct decoded *decoded, uint64_t address)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < decoded->insn.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            hash = mixed(hash, operand->reg.value);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            bool is_relative = operand->mem.base == ZYDIS_REGISTER_RIP;
            bool has_segment = operand->mem.segment == ZYDIS_REGISTER_FS ||
                               operand->mem.segment == ZYDIS_REGISTER_GS;
            hash = mixed(hash, has_segment ? operand->mem.segment : 0);
            hash = mixed(mixed(hash, operand->mem.base), operand->mem.index);
            hash = mixed(mixed(hash, operand->mem.scale), operand->size);
            hash = mixed(hash, is_relative ? absolute(decoded, i, address)
                                           : (uint64_t)operand->mem.disp.value);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operand->imm.is_relative) {
            hash = mixed(hash, operand->imm.value.u);
        }
    }
    return hash;
}

static enum passage passage_of(const ZydisDecodedInstruction *insn)
{
    if (insn->mnemonic == ZYDIS_MNEMONIC_CALL)
        return PASSAGE_CALL;
    if (insn->raw.imm[0].is_relative)
        return insn->mnemonic == ZYDIS_MNEMONIC_JMP ? PASSAGE_JUMP : PASSAGE_BRANCH;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return PASSAGE_AWAY;
    default:
        return PASSAGE_NEXT;
    }
}

bool describe(const uint8_t *bytes, size_t available, uint64_t address, struct description *out)
{
    if (available >= NEAR_SIZE && (bytes[0] == NEAR_CALL || bytes[0] == NEAR_JUMP)) {
        bool is_call = bytes[0] == NEAR_CALL;
        *out = (struct description){
            .length = NEAR_SIZE,
            .passage = is_call ? PASSAGE_CALL : PASSAGE_JUMP,
            .is_direct = true,
            .is_relative = true,
            .target = near_target(bytes, address),
            .meaning = mixed(0, is_call ? ZYDIS_MNEMONIC_CALL : ZYDIS_MNEMONIC_JMP)};
        return true;
    }
    struct decoded decoded;
    if (!decode_fully(bytes, available, &decoded))
        return false;
    *out = (struct description){
        .length = decoded.insn.length,
        .passage = passage_of(&decoded.insn),
        .is_direct = decoded.insn.raw.imm[0].is_relative,
        .is_relative = decoded.insn.attributes & ZYDIS_ATTRIB_IS_RELATIVE,
        .target = decoded.insn.raw.imm[0].is_relative ? absolute(&decoded, 0, address) : 0,
        .meaning = mixed(meaning_of_operands(&decoded, address), decoded.insn.mnemonic),
    };
    return true;
}

/* Steps over the next instruction if it is a `mnemonic`. */
static bool accept(struct walk *walk, ZydisMnemonic mnemonic)
{
    if (!decode_fully(walk->bytes + walk->at, walk->available - walk->at, &walk->last) ||
        walk->last.insn.mnemonic != mnemonic)
        return false;
    walk->at += walk->last.insn.length;
    return true;
}

static uint64_t last_address(const struct walk *walk, size_t operand)
{
    return absolute(&walk->last, operand, walk->address + walk->at - walk->last.insn.length);
}

static bool accept_with(struct walk *walk, ZydisMnemonic mnemonic, ZydisRegister first)
{
    size_t before = walk->at;
    if (accept(walk, mnemonic) && walk->last.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        walk->last.operands[0].reg.value == first)
        return true;
    walk->at = before;
    return false;
}

static bool is_on_stack(const ZydisDecodedOperand *operand, int64_t distance)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RSP &&
           operand->mem.index == ZYDIS_REGISTER_NONE && operand->mem.disp.value == distance;
}

static bool accept_stack_move(struct walk *walk, int64_t distance)
{
    return accept_with(walk, ZYDIS_MNEMONIC_LEA, ZYDIS_REGISTER_RSP) &&
           is_on_stack(&walk->last.operands[1], distance);
}

static bool accept_plain_probe(struct walk *walk, uint64_t *routine)
{
    static const uint8_t opening[] = {0x48, 0x8d, 0x64, 0x24, 0x80, /* lea rsp, [rsp - 128] */
                                      0x68};                        /* push */
    static const uint8_t closing[] = {0x48, 0x8d, 0xa4, 0x24,
                                      0x88, 0,    0,    0}; /* lea rsp, [rsp + 136] */
    const uint8_t *bytes = walk->bytes + walk->at;
    if (walk->available - walk->at < PROBE_SIZE || memcmp(bytes, opening, sizeof opening) != 0 ||
        bytes[PROBE_CALL_AT] != NEAR_CALL ||
        memcmp(bytes + PROBE_RETURN_AT, closing, sizeof closing) != 0)
        return false;
    *routine = near_target(bytes + PROBE_CALL_AT, walk->address + walk->at + PROBE_CALL_AT);
    walk->at += PROBE_SIZE;
    return true;
}

static bool accept_syscall_probe(struct walk *walk, uint64_t *routine)
{
    if (!accept_with(walk, ZYDIS_MNEMONIC_LEA, ZYDIS_REGISTER_R11) ||
        !accept_with(walk, ZYDIS_MNEMONIC_LEA, ZYDIS_REGISTER_RCX))
        return false;
    uint64_t goes_on_at = last_address(walk, 1);
    if (!accept(walk, ZYDIS_MNEMONIC_JMP))
        return false;
    *routine = last_address(walk, 0);
    return goes_on_at == walk->address + walk->at;
}

static bool accept_end_of_check(struct walk *walk)
{
    return accept_with(walk, ZYDIS_MNEMONIC_ADD, ZYDIS_REGISTER_AL) &&
           accept(walk, ZYDIS_MNEMONIC_SAHF) &&
           accept_with(walk, ZYDIS_MNEMONIC_POP, ZYDIS_REGISTER_RAX) &&
           accept_with(walk, ZYDIS_MNEMONIC_POP, ZYDIS_REGISTER_RCX) &&
           accept_stack_move(walk, RED_ZONE + 8);
}

static bool accept_checked_probe(struct walk *walk, uint64_t *routine)
{
    if (!accept_stack_move(walk, -RED_ZONE) || !accept(walk, ZYDIS_MNEMONIC_PUSH) ||
        !accept_with(walk, ZYDIS_MNEMONIC_PUSH, ZYDIS_REGISTER_RCX) ||
        !accept_with(walk, ZYDIS_MNEMONIC_PUSH, ZYDIS_REGISTER_RAX) ||
        !accept(walk, ZYDIS_MNEMONIC_LAHF) || !accept(walk, ZYDIS_MNEMONIC_SETO))
        return false;
    uint64_t inside = 0;
    while (accept_with(walk, ZYDIS_MNEMONIC_LEA, ZYDIS_REGISTER_RCX)) {
        if (!accept_with(walk, ZYDIS_MNEMONIC_SUB, ZYDIS_REGISTER_RCX) ||
            !accept(walk, ZYDIS_MNEMONIC_CMP) || !accept(walk, ZYDIS_MNEMONIC_JB) ||
            (inside && inside != last_address(walk, 0)))
            return false;
        inside = last_address(walk, 0);
    }
    if (!accept_end_of_check(walk) || !accept_plain_probe(walk, routine) ||
        !accept(walk, ZYDIS_MNEMONIC_JMP) || inside != walk->address + walk->at)
        return false;
    uint64_t done = last_address(walk, 0);
    return accept_end_of_check(walk) && done == walk->address + walk->at;
}

/* Three registers are saved, loaded with the event's arguments, and restored. */
static bool accept_event_probe(struct walk *walk, uint64_t *routine)
{
    static const ZydisRegister saved[] = {ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
                                          ZYDIS_REGISTER_RDX};
    const size_t count = sizeof saved / sizeof *saved;
    bool is_sound = accept_stack_move(walk, -RED_ZONE);
    for (size_t i = 0; is_sound && i < count; i++)
        is_sound = accept_with(walk, ZYDIS_MNEMONIC_PUSH, saved[i]);
    for (size_t i = 0; is_sound && i < count; i++)
        if (!accept_with(walk, ZYDIS_MNEMONIC_MOV, saved[i]))
            is_sound = accept_with(walk, ZYDIS_MNEMONIC_LEA, saved[i]);
    accept_with(walk, ZYDIS_MNEMONIC_MOVZX, ZYDIS_REGISTER_EDI);
    if (!accept_with(walk, ZYDIS_MNEMONIC_MOV, ZYDIS_REGISTER_ESI))
        accept_with(walk, ZYDIS_MNEMONIC_MOV, ZYDIS_REGISTER_EDX);
    is_sound = is_sound && accept_plain_probe(walk, routine);
    for (size_t i = count; is_sound && i--;)
        is_sound = accept_with(walk, ZYDIS_MNEMONIC_POP, saved[i]);
    return is_sound && accept_stack_move(walk, RED_ZONE);
}

size_t describe_probe(const uint8_t *bytes, size_t available, uint64_t address, uint64_t *routine)
{
    bool (*const forms[])(struct walk *, uint64_t *) = {accept_plain_probe, accept_syscall_probe,
                                                        accept_checked_probe, accept_event_probe};
    struct walk walk;
    walk.bytes = bytes;
    walk.available = available;
    walk.address = address;
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        walk.at = 0;
        if (forms[i](&walk, routine))
            return walk.at;
    }
    *routine = 0;
    return 0;
}

size_t describe_drop_return_address(const uint8_t *bytes, size_t available)
{
    struct walk walk = {.bytes = bytes, .available = available};
    return accept_stack_move(&walk, 8) ? walk.at : 0;
}

size_t describe_moved_call(const uint8_t *bytes, size_t available, uint64_t address,
                           struct description *call, uint64_t *return_address)
{
    struct walk walk = {.bytes = bytes, .available = available, .address = address};
    if (!accept(&walk, ZYDIS_MNEMONIC_PUSH))
        return 0;
    *call = (struct description){.passage = PASSAGE_CALL};
    uint64_t operands = meaning_of_operands(&walk.last, address);
    uint64_t literal = last_address(&walk, 0);
    bool is_indirect = accept(&walk, ZYDIS_MNEMONIC_POP);
    if (is_indirect) {
        if (!is_on_stack(&walk.last.operands[0], -16) || !accept(&walk, ZYDIS_MNEMONIC_PUSH))
            return 0;
        literal = last_address(&walk, 0);
    }
    if (!accept(&walk, ZYDIS_MNEMONIC_JMP) || literal != address + walk.at ||
        available - walk.at < sizeof *return_address ||
        (is_indirect && !is_on_stack(&walk.last.operands[0], -8)))
        return 0;
    call->is_direct = !is_indirect;
    call->target = is_indirect ? 0 : last_address(&walk, 0);
    call->meaning = mixed(is_indirect ? operands : 0, ZYDIS_MNEMONIC_CALL);
    memcpy(return_address, bytes + walk.at, sizeof *return_address);
    return walk.at + sizeof *return_address;
}
