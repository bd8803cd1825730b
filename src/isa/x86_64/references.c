#include "isa/references.h"

#define CALL 0xe8
#define JUMP 0xe9
#define LEA 0x8d
#define MOVE_IMMEDIATE 0xb8 /* plus the register */
#define MODRM_WITHOUT_REGISTER 0xc7
#define MODRM_FROM_PC 0x05

bool references_next(struct cursor *code, uint64_t end_address, bool has_fixed_addresses,
                     struct guessed_reference *reference)
{
    while (cursor_left(code) > sizeof(int32_t)) {
        uint8_t opcode = *code->at++;
        bool is_call = opcode == CALL || opcode == JUMP;
        bool is_lea = opcode == LEA && (*code->at & MODRM_WITHOUT_REGISTER) == MODRM_FROM_PC;
        bool is_constant = has_fixed_addresses && (opcode & ~7) == MOVE_IMMEDIATE;
        if (!is_call && !is_lea && !is_constant)
            continue;
        struct cursor operand = {.at = code->at + is_lea, .end = code->end};
        int64_t value = cursor_signed(&operand, sizeof(int32_t));
        uint64_t origin = is_constant ? 0 : end_address - cursor_left(&operand);
        *reference = (struct guessed_reference){origin + value, is_call};
        return !operand.failed;
    }
    return false;
}
