#include "isa/decode.h"
#include "isa/x86_64/zydis.h"

static uint32_t bit_of(ZydisRegister part)
{
    ZydisRegister whole = whole_register(part);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? 1U << (whole - ZYDIS_REGISTER_RAX)
               : 0;
}

uint32_t argument_register(unsigned index)
{
    static const ZydisRegister registers[] = {ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
                                              ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX,
                                              ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9};
    return 1U << (registers[index] - ZYDIS_REGISTER_RAX);
}

uint32_t scratch_registers(void)
{
    uint32_t registers =
        bit_of(ZYDIS_REGISTER_RAX) | bit_of(ZYDIS_REGISTER_R10) | bit_of(ZYDIS_REGISTER_R11);
    for (unsigned i = 0; i < ARGUMENT_REGISTERS; i++)
        registers |= argument_register(i);
    return registers;
}

/* One that is scaled counts elements. */
static uint32_t address_registers(const ZydisDecodedOperandMem *memory)
{
    return bit_of(memory->base) | (memory->scale <= 1 ? bit_of(memory->index) : 0);
}

/* Words on the stack get numbers that are no addresses. */
static uint64_t word_of(const ZydisDecodedOperandMem *memory, uint64_t end)
{
    if (memory->index != ZYDIS_REGISTER_NONE)
        return 0;
    if (memory->base == ZYDIS_REGISTER_RIP)
        return end + memory->disp.value;
    bool is_on_stack = memory->base == ZYDIS_REGISTER_RSP ||
                       (memory->base == ZYDIS_REGISTER_RBP && memory->disp.value < 0);
    return is_on_stack ? (uint64_t)memory->base << 48 | (uint32_t)memory->disp.value : 0;
}

static bool keeps_an_address(const ZydisDecodedInstruction *insn)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
    case ZYDIS_MNEMONIC_AND:
        return insn->operand_width >= 32;
    default:
        return insn->meta.category == ZYDIS_CATEGORY_CMOV;
    }
}

static void add_memory(struct data_flow *flow, const struct decoded *decoded,
                       const ZydisDecodedOperand *operand, uint64_t end)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    ZydisInstructionCategory category = decoded->insn.meta.category;
    if (memory->type == ZYDIS_MEMOP_TYPE_AGEN) {
        flow->sources |= address_registers(memory);
        flow->stepped |= memory->disp.value == 1 ? address_registers(memory) : 0;
        return;
    }
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        flow->stored = word_of(memory, end);
    if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) ||
        category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_PREFETCH)
        return;
    flow->reads_memory = true;
    flow->reads_bytes = operand->size != 64;
    flow->reads_many = operand->size > 64 || category == ZYDIS_CATEGORY_STRINGOP;
    flow->stepped |= memory->index != ZYDIS_REGISTER_NONE ? address_registers(memory) : 0;
    flow->displacement = memory->disp.value;
    flow->loaded = operand->size == 64 ? word_of(memory, end) : 0;
    flow->reads_through |= address_registers(memory);
}

struct data_flow idiom_data_flow(struct insn_bytes insn, uint64_t address)
{
    struct decoded decoded;
    if (!decode_fully(insn.bytes, insn.length, &decoded))
        return (struct data_flow){.replaced = UINT32_MAX, .reads_memory = true};
    ZydisMnemonic mnemonic = decoded.insn.mnemonic;
    struct data_flow flow = {.subtracts = mnemonic == ZYDIS_MNEMONIC_SUB};
    uint32_t read = 0;
    for (size_t i = 0; i < decoded.insn.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        uint32_t bit =
            operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? bit_of(operand->reg.value) : 0;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_memory(&flow, &decoded, operand, address + insn.length);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            flow.replaced |= bit;
        if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
            read |= bit;
    }
    if (keeps_an_address(&decoded.insn)) {
        flow.results = flow.replaced;
        flow.sources |= flow.subtracts ? flow.replaced : read;
    }
    if (mnemonic == ZYDIS_MNEMONIC_CALL && decoded.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
        flow.called = bit_of(decoded.operands[0].reg.value);
    if (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_INC)
        flow.stepped |= read;
    if (flow.subtracts || mnemonic == ZYDIS_MNEMONIC_CMP)
        flow.compared = read;
    if ((mnemonic == ZYDIS_MNEMONIC_TEST || mnemonic == ZYDIS_MNEMONIC_AND) &&
        decoded.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        decoded.operands[1].imm.value.u == 1)
        flow.tag_tested = read;
    return flow;
}
