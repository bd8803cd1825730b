#include "isa/emit.h"

#include "agent/counters.h"
#include "agent/x86_64/probe.h"
#include "isa/x86_64/encoding.h"
#include "isa/x86_64/zydis.h"

enum {
    CS_PREFIX = 0x2e,
    GS_PREFIX = 0x65,
    ADDRESS_SIZE_PREFIX = 0x67
};
enum {
    SHORT_BRANCH = 0x70,
    NEAR_BRANCH = 0x80,
    IF_OVERFLOW = 0,
    IF_BELOW = 2,
    IF_NOT_BELOW = 3,
    IF_NOT_SIGN = 9
};

/* Segment overrides, which 64-bit code ignores, and REX prefixes, which a jump ignores. */
const uint8_t harmless_prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x40, 0x41, 0x42, 0x43, 0x44, 0x45,
                                     0x46, 0x47, 0x48, 0x49, 0x4a, 0x4b, 0x4c, 0x4d, 0x4e, 0x4f};
const size_t harmless_prefix_count = COUNT_OF(harmless_prefixes);

static void set_offset(struct code *code, size_t at, int64_t offset)
{
    int32_t narrow = (int32_t)offset;
    code->out_of_reach |= narrow != offset;
    memcpy(code->bytes.items + at, &narrow, sizeof narrow);
}

void emit_set_target(struct code *code, size_t after, uint64_t target)
{
    set_offset(code, after - sizeof(int32_t), (int64_t)(target - (code->address + after)));
}

/* The offset that ends an instruction. */
static size_t emit_offset(struct code *code, uint64_t target)
{
    EMIT(code, 0, 0, 0, 0);
    emit_set_target(code, code->bytes.count, target);
    return code->bytes.count;
}

size_t emit_jump(struct code *code, uint64_t target)
{
    EMIT(code, NEAR_JUMP_OPCODE);
    return emit_offset(code, target);
}

void emit_short_jump(struct code *code, uint64_t target)
{
    int64_t offset = (int64_t)(target - (code_here(code) + SHORT_JUMP_SIZE));
    code->out_of_reach |= offset != (int8_t)offset;
    EMIT(code, SHORT_JUMP_OPCODE, offset);
}

size_t emit_branch(struct code *code, unsigned condition, uint64_t target)
{
    EMIT(code, 0x0f, NEAR_BRANCH | condition);
    return emit_offset(code, target);
}

void emit_padded_call(struct code *code, size_t size, uint64_t target)
{
    for (; size > NEAR_JUMP_SIZE; size--)
        EMIT(code, CS_PREFIX);
    EMIT(code, 0xe8);
    emit_offset(code, target);
}

void emit_move_stack(struct code *code, int32_t distance)
{
    if (distance == (int8_t)distance) {
        EMIT(code, REX_W, 0x8d, 0x64, 0x24, distance);
    } else {
        EMIT(code, REX_W, 0x8d, 0xa4, 0x24);
        EMIT(code, distance, distance >> 8, distance >> 16, distance >> 24);
    }
}

void emit_drop_return_address(struct code *code)
{
    emit_move_stack(code, sizeof(uint64_t));
}

/* jmp [rip]; .quad target */
void emit_far_jump(struct code *code, uint64_t target)
{
    EMIT(code, 0xff, 0x25, 0, 0, 0, 0);
    buffer_unsigned(&code->bytes, target, sizeof target);
}

void emit_probe(struct code *code, uint64_t routine, uint32_t site)
{
    emit_move_stack(code, -RED_ZONE);
    EMIT(code, 0x68, site, site >> 8, site >> 16, site >> 24); /* push site */
    emit_padded_call(code, NEAR_JUMP_SIZE, routine);
    emit_move_stack(code, RED_ZONE + sizeof(uint64_t));
}

/* A system call overwrites rcx and r11, so they are free just before one.
 *
 *      lea r11, [after]
 *      lea rcx, [1f]
 *      jmp routine
 *   1: */
size_t emit_syscall_probe(struct code *code, uint64_t routine)
{
    EMIT(code, REX_WR, 0x8d, 0x1d);
    size_t after = emit_offset(code, code_here(code));
    EMIT(code, REX_W, 0x8d, 0x0d, NEAR_JUMP_SIZE, 0, 0, 0);
    emit_jump(code, routine);
    return after;
}

void emit_moved(struct code *code, const struct original *insn)
{
    size_t start = code->bytes.count;
    int64_t moved_by = (int64_t)(code_here(code) - insn->address);
    vector_append(&code->bytes, insn->bytes, insn->length);
    if (insn->relative_at) {
        int32_t offset;
        memcpy(&offset, insn->bytes + insn->relative_at, sizeof offset);
        set_offset(code, start + insn->relative_at, offset - moved_by);
    }
}

size_t emit_moved_branch(struct code *code, const struct original *insn, uint64_t target)
{
    if (insn_reaches_far(insn->bytes, insn->length))
        return emit_branch(code, insn->bytes[insn->length - 5] & 0x0f, target);
    uint8_t opcode = insn->bytes[insn->length - 2];
    if ((opcode & 0xf0) == SHORT_BRANCH)
        return emit_branch(code, opcode & 0x0f, target);

    /* jrcxz and the loop instructions have no long form:  jrcxz 1f; jmp 2f; 1: jmp target; 2: */
    if (memchr(insn->bytes, ADDRESS_SIZE_PREFIX, insn->length - 2))
        EMIT(code, ADDRESS_SIZE_PREFIX);
    EMIT(code, opcode, SHORT_JUMP_SIZE, SHORT_JUMP_OPCODE, NEAR_JUMP_SIZE);
    return emit_jump(code, target);
}

size_t moved_branch_size(const struct original *insn)
{
    if (insn_reaches_far(insn->bytes, insn->length) ||
        (insn->bytes[insn->length - 2] & 0xf0) == SHORT_BRANCH)
        return NEAR_JUMP_SIZE + 1;
    return SHORT_JUMP_SIZE + !!memchr(insn->bytes, ADDRESS_SIZE_PREFIX, insn->length - 2);
}

/* push [rip + distance] */
static void emit_push_literal(struct code *code, uint8_t distance)
{
    EMIT(code, 0xff, 0x35, distance, 0, 0, 0);
}

/* push [1f]; jmp target; 1: .quad return_address */
size_t emit_moved_call(struct code *code, const struct original *insn, uint64_t target)
{
    emit_push_literal(code, NEAR_JUMP_SIZE);
    size_t after = emit_jump(code, target);
    buffer_unsigned(&code->bytes, insn->address + insn->length, sizeof(uint64_t));
    return after;
}

/* Most need only another operation in their ModRM byte, which spares decoding thousands. */
static bool try_push_in_place(struct code *code, const struct original *insn)
{
    const unsigned operation_mask = 7 << 3, push = 6 << 3, has_sib = 4, rsp = 4;
    size_t at = (insn->bytes[0] & 0xf0) == 0x40;
    uint8_t modrm = insn->bytes[at + 1];
    if (insn->bytes[at] != 0xff ||
        ((modrm & 7) == has_sib && (modrm >= 0xc0 || (insn->bytes[at + 2] & 7) == rsp)))
        return false;
    size_t start = code->bytes.count;
    emit_moved(code, insn);
    code->bytes.items[start + at + 1] = (modrm & ~operation_mask) | push;
    return true;
}

/* Pushes the target of an indirect call or jump, `depth` bytes below the program's stack pointer.
 */
static void emit_push_target(struct code *code, const struct original *insn, int32_t depth)
{
    if (try_push_in_place(code, insn))
        return;
    struct decoded decoded;
    ZydisEncoderRequest request;
    uint8_t bytes[INSN_MOST_BYTES];
    ZyanUSize length = sizeof bytes;
    bool encoded = decode_fully(insn->bytes, insn->length, &decoded) &&
                   ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
                       &decoded.insn, decoded.operands, 1, &request));
    if (encoded) {
        ZydisEncoderOperand *operand = &request.operands[0];
        request.mnemonic = ZYDIS_MNEMONIC_PUSH;
        request.branch_type = ZYDIS_BRANCH_TYPE_NONE;
        request.branch_width = ZYDIS_BRANCH_WIDTH_NONE;
        request.prefixes &= ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS;
        if (operand->mem.base == ZYDIS_REGISTER_RSP)
            operand->mem.displacement += depth;
        if (operand->mem.base == ZYDIS_REGISTER_RIP)
            operand->mem.displacement += (int64_t)(insn->address + insn->length);
        encoded = ZYAN_SUCCESS(
            ZydisEncoderEncodeInstructionAbsolute(&request, bytes, &length, code_here(code)));
    }
    code->out_of_reach |= !encoded;
    vector_append(&code->bytes, bytes, encoded ? length : 0);
}

/* The target waits in the red zone, where no signal overwrites it. */
void emit_moved_indirect_call(struct code *code, const struct original *insn)
{
    emit_push_target(code, insn, 0);
    EMIT(code, 0x8f, 0x44, 0x24, -16); /* pop [rsp - 16] */
    emit_push_literal(code, 4);
    EMIT(code, 0xff, 0x64, 0x24, -8); /* jmp [rsp - 8] */
    buffer_unsigned(&code->bytes, insn->address + insn->length, sizeof(uint64_t));
}

void emit_target_probe(struct code *code, uint64_t routine, const struct original *jump)
{
    emit_move_stack(code, -RED_ZONE);
    emit_push_target(code, jump, RED_ZONE);
    emit_padded_call(code, NEAR_JUMP_SIZE, routine);
    emit_move_stack(code, RED_ZONE + sizeof(uint64_t));
}

/* Before the jump there may be a landing mark, and mold's load of the slot's number. */
bool thunk_find_jump(const struct image *image, uint64_t address, struct original *jump)
{
    const unsigned most_instructions = 3;
    struct insn insn;
    for (unsigned i = 0; i < most_instructions; i++, address += insn.length) {
        struct cursor bytes = image_at(image, address);
        if (!bytes.at || !insn_decode(bytes.at, cursor_left(&bytes), address, &insn))
            return false;
        *jump = (struct original){bytes.at, address, insn.length, insn.relative_at};
        if (insn.kind != INSN_PLAIN && insn.kind != INSN_LANDING)
            return insn.kind == INSN_JUMP_INDIRECT && insn.relative_at;
    }
    return false;
}

/* Undoes the first half of the range check. popf would be several times slower. */
static void emit_leave_check(struct code *code)
{
    EMIT(code, 0x04, 0x7f, 0x9e, 0x58, 0x59); /* add al, 127; sahf; pop rax; pop rcx */
    emit_move_stack(code, RED_ZONE + sizeof(uint64_t));
}

/*      lea  rsp, [rsp - 128]
 *      push TARGET; push rcx; push rax; lahf; seto al
 *      for each range:  lea rcx, [end - 1]; sub rcx, [rsp + 16]; cmp rcx, size; jb 1f
 *      LEAVE; PROBE; jmp 2f
 *   1: LEAVE
 *   2: */
void emit_probe_if_outside(struct code *code, const struct original *jump,
                           const struct range *ranges, size_t count, uint64_t routine,
                           const uint32_t *site)
{
    emit_move_stack(code, -RED_ZONE);
    emit_push_target(code, jump, RED_ZONE);
    EMIT(code, 0x51, 0x50, 0x9f, 0x0f, 0x90, 0xc0);
    auto_free size_t *inside = allocate(count, sizeof *inside);
    for (size_t i = 0; i < count; i++) {
        EMIT(code, REX_W, 0x8d, 0x0d);
        emit_offset(code, ranges[i].end - 1);
        EMIT(code, REX_W, 0x2b, 0x4c, 0x24, 16, REX_W, 0x81, 0xf9);
        buffer_unsigned(&code->bytes, ranges[i].end - ranges[i].start, sizeof(int32_t));
        inside[i] = emit_branch(code, IF_BELOW, code_here(code));
    }
    emit_leave_check(code);
    if (site)
        emit_probe(code, routine, *site);
    else
        emit_target_probe(code, routine, jump);
    size_t done = emit_jump(code, code_here(code));
    for (size_t i = 0; i < count; i++)
        emit_set_target(code, inside[i], code_here(code));
    emit_leave_check(code);
    emit_set_target(code, done, code_here(code));
}

/* The end of an instruction on gs:[offset], whose ModRM byte holds `operation`. */
static void emit_thread_operand(struct code *code, unsigned operation, uint32_t offset)
{
    EMIT(code, operation << 3 | 0x04, 0x25);
    buffer_unsigned(&code->bytes, offset, sizeof offset);
}

/* A block log has ones above its marker, so `rol` brings in a one and `shl` a zero. Either sets the
 * overflow flag when the marker gets to the top. */
void emit_outcome(struct code *code, bool outcome)
{
    const unsigned rol = 0, shl = 4;
    EMIT(code, GS_PREFIX, REX_W, 0xd1);
    emit_thread_operand(code, outcome ? shl : rol, CHANNEL_BLOCK_LOG);
}

size_t emit_branch_if_full(struct code *code)
{
    return emit_branch(code, IF_OVERFLOW, code_here(code));
}

/* cmp byte gs:[offset + 7], 0; jns; inc qword gs:[offset] */
size_t emit_count(struct code *code, uint32_t offset)
{
    const unsigned inc = 0, cmp = 7;
    EMIT(code, GS_PREFIX, 0x80);
    emit_thread_operand(code, cmp, offset + COUNTER_STATE_AT);
    EMIT(code, 0);
    size_t after = emit_branch(code, IF_NOT_SIGN, code_here(code));
    EMIT(code, GS_PREFIX, REX_W, 0xff);
    emit_thread_operand(code, inc, offset);
    return after;
}

void emit_counter_offset(struct code *code, uint32_t offset, const uint64_t *next)
{
    emit_jump(code, next ? *next : code_here(code) + NEAR_JUMP_SIZE + sizeof offset);
    buffer_unsigned(&code->bytes, offset, sizeof offset);
}

/* cmp rsp, gs:[CHANNEL_WATCH]; jae */
size_t emit_branch_if_watched(struct code *code)
{
    const unsigned rsp = 4;
    EMIT(code, GS_PREFIX, REX_W, 0x3b);
    emit_thread_operand(code, rsp, CHANNEL_WATCH);
    return emit_branch(code, IF_NOT_BELOW, code_here(code));
}

/* mov qword gs:[field], value */
static void emit_thread_store(struct code *code, uint32_t field, int32_t value)
{
    EMIT(code, GS_PREFIX, REX_W, 0xc7);
    emit_thread_operand(code, 0, field);
    buffer_unsigned(&code->bytes, value, sizeof value);
}

void emit_watch_every_exit(struct code *code)
{
    emit_thread_store(code, CHANNEL_WATCH, 0);
}

void emit_locate_entry(struct code *code, uint32_t function)
{
    emit_thread_store(code, CHANNEL_WHERE, (int32_t)~function);
}

/* pop gs:[CHANNEL_WHERE]; lea rsp, [rsp - 8]. The return address waits in the red zone. */
void emit_locate_return(struct code *code)
{
    EMIT(code, GS_PREFIX, 0x8f);
    emit_thread_operand(code, 0, CHANNEL_WHERE);
    emit_move_stack(code, -(int32_t)sizeof(uint64_t));
}

/* mov dword gs:[CHANNEL_ORIGIN], origin */
void emit_set_origin(struct code *code, uint32_t origin)
{
    EMIT(code, GS_PREFIX, 0xc7);
    emit_thread_operand(code, 0, CHANNEL_ORIGIN);
    buffer_unsigned(&code->bytes, origin, sizeof origin);
}
