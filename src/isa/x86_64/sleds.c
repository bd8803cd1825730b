#include "isa/sleds.h"

#include "agent/x86_64/probe.h"
#include "isa/x86_64/encoding.h"
#include "isa/x86_64/zydis.h"

#define FUNCTION_HEAD_SIZE 6 /* mov r10d, FUNCTION_ID */

enum {
    RDX = 2,
    RSP = 4,
    RSI = 6,
    RDI = 7,
    FIRST_HIGH_REGISTER = 8
};

static const uint8_t argument_registers[SLED_MOST_ARGUMENTS] = {RDI, RSI, RDX};

unsigned sled_size(enum sled_kind kind)
{
    return kind == SLED_TYPED_EVENT ? 22 : kind == SLED_EVENT ? 17 : 11;
}

static bool jumps_over(enum sled_kind kind, struct cursor bytes)
{
    return cursor_left(&bytes) >= sled_size(kind) && bytes.at[0] == SHORT_JUMP_OPCODE &&
           bytes.at[1] == sled_size(kind) - SHORT_JUMP_SIZE;
}

static bool note_move(const struct decoded *move, struct sled_event *event)
{
    const ZydisDecodedOperand *to = &move->operands[0], *from = &move->operands[1];
    if (to->type != ZYDIS_OPERAND_TYPE_REGISTER || from->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        ZydisRegisterGetClass(to->reg.value) != ZYDIS_REGCLASS_GPR64 ||
        ZydisRegisterGetClass(from->reg.value) != ZYDIS_REGCLASS_GPR64)
        return false;
    const uint8_t *place =
        memchr(argument_registers, ZydisRegisterGetId(to->reg.value), SLED_MOST_ARGUMENTS);
    if (place)
        event->sources[place - argument_registers] = ZydisRegisterGetId(from->reg.value);
    return place;
}

/* The sled saves the argument registers, moves the arguments there, and calls. clang means those
 * moves to happen at once, though run in order one can overwrite the source of the next. */
bool sled_read_event(struct cursor bytes, struct sled_event *event)
{
    *event = (struct sled_event){jumps_over(SLED_TYPED_EVENT, bytes), {RDI, RSI, RDX}, 0};
    enum sled_kind kind = event->is_typed ? SLED_TYPED_EVENT : SLED_EVENT;
    if (!jumps_over(kind, bytes))
        return false;
    struct decoded decoded;
    for (unsigned at = SHORT_JUMP_SIZE; decode_fully(bytes.at + at, sled_size(kind) - at, &decoded);
         at += decoded.insn.length) {
        ZydisMnemonic mnemonic = decoded.insn.mnemonic;
        event->call_at = at;
        if (mnemonic == ZYDIS_MNEMONIC_CALL)
            return at >= NEAR_JUMP_SIZE;
        if (mnemonic == ZYDIS_MNEMONIC_MOV
                ? !note_move(&decoded, event)
                : mnemonic != ZYDIS_MNEMONIC_PUSH && mnemonic != ZYDIS_MNEMONIC_NOP)
            break;
    }
    return false;
}

bool sled_is_idle(enum sled_kind kind, struct cursor bytes)
{
    struct sled_event event;
    if (kind == SLED_EVENT || kind == SLED_TYPED_EVENT)
        return jumps_over(kind, bytes) && sled_read_event(bytes, &event);
    struct insn insn;
    unsigned size = sled_size(kind);
    if (cursor_left(&bytes) < size || !insn_decode(bytes.at, size, 0, &insn) ||
        !(kind == SLED_EXIT ? insn.kind == INSN_RETURN : jumps_over(kind, bytes)))
        return false;
    for (unsigned at = insn.length; at < size; at += insn.length)
        if (!insn_decode(bytes.at + at, size - at, 0, &insn) || insn.kind != INSN_NOP)
            return false;
    return true;
}

unsigned sled_head_size(struct cursor idle)
{
    struct sled_event event;
    return sled_read_event(idle, &event) ? event.call_at : FUNCTION_HEAD_SIZE;
}

bool sled_is_on(struct cursor idle, const uint8_t *head)
{
    static const uint8_t nop[] = {0x66, 0x90}, load_function_id[] = {0x41, 0xba};
    struct sled_event event;
    if (!sled_read_event(idle, &event))
        return memcmp(head, load_function_id, sizeof load_function_id) == 0;
    return memcmp(head, nop, sizeof nop) == 0 &&
           memcmp(head + sizeof nop, idle.at + sizeof nop, event.call_at - sizeof nop) == 0;
}

bool sled_is_off(struct cursor idle, const uint8_t *head)
{
    struct insn first;
    return insn_decode(idle.at, cursor_left(&idle), 0, &first) &&
           memcmp(head, idle.at, MIN(first.length, FUNCTION_HEAD_SIZE)) == 0;
}

void emit_idle_head(struct code *code, struct cursor idle)
{
    size_t start = code->bytes.count, size = sled_head_size(idle);
    vector_append(&code->bytes, idle.at, size);
    if (idle.at[0] == SHORT_JUMP_OPCODE)
        code->bytes.items[start + 1] = size - SHORT_JUMP_SIZE + NEAR_JUMP_SIZE;
}

/* Loads a register with what `source` held before the three pushes. */
static void emit_load_argument(struct code *code, uint8_t to, uint8_t source)
{
    const unsigned pushed = SLED_MOST_ARGUMENTS * sizeof(uint64_t);
    const uint8_t *saved = memchr(argument_registers, source, SLED_MOST_ARGUMENTS);
    if (saved) { /* mov to, [rsp + distance] */
        EMIT(code, REX_W, 0x8b, 0x44 | to << 3, 0x24,
             pushed - (saved - argument_registers + 1) * sizeof(uint64_t));
    } else if (source == RSP) { /* lea to, [rsp + distance] */
        EMIT(code, REX_W, 0x8d, 0x84 | to << 3, 0x24);
        buffer_unsigned(&code->bytes, pushed + RED_ZONE, sizeof(int32_t));
    } else { /* mov to, source */
        EMIT(code, source < FIRST_HIGH_REGISTER ? REX_W : REX_WR, 0x89,
             0xc0 | source % FIRST_HIGH_REGISTER << 3 | to);
    }
}

/*      lea rsp, [rsp - 128]; push rdi; push rsi; push rdx
 *      load rdi, rsi and rdx; PROBE
 *      pop rdx; pop rsi; pop rdi; lea rsp, [rsp + 128] */
void emit_event_probe(struct code *code, const struct sled_event *event, bool is_narrow,
                      uint64_t routine, uint32_t site)
{
    emit_move_stack(code, -RED_ZONE);
    EMIT(code, 0x57, 0x56, 0x52);
    for (size_t i = 0; i < SLED_MOST_ARGUMENTS; i++)
        emit_load_argument(code, argument_registers[i], event->sources[i]);
    if (is_narrow && event->is_typed)
        EMIT(code, 0x0f, 0xb7, 0xff, 0x89, 0xd2); /* movzx edi, di; mov edx, edx */
    else if (is_narrow)
        EMIT(code, 0x89, 0xf6); /* mov esi, esi */
    emit_probe(code, routine, site);
    EMIT(code, 0x5a, 0x5e, 0x5f);
    emit_move_stack(code, RED_ZONE);
}
