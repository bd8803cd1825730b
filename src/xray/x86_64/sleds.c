/* The sleds of x86-64. Each starts on an even address with a head of two bytes, which alone says
 * whether it is on; the rest is written once, while nothing can run it.
 *
 *                 off                   on
 *   entry, tail   jmp +9; nop           mov $id, %r10d; call trampoline
 *   exit          ret; nop              mov $id, %r10d; jmp trampoline
 *   event         jmp over the rest     nop; (set up arguments); call trampoline; (restore)
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "xray/machine.h"
#include "xray/x86_64/vectors.h"

enum opcode {
    RETURN = 0xc3,
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    SHORT_BRANCH = 0x70, /* and the condition */
    ESCAPE = 0x0f,
    ESCAPED_BRANCH = 0x80, /* and the condition */
    /* Of two bytes, as they load from memory. */
    MOVE_TO_R10D = 0xba41,
    WIDE_NOP = 0x9066,
    JUMP_THROUGH_MEMORY = 0x25ff,
};

#define HEAD_BYTES 2
#define SLED_MOST_BYTES 22

/* How far below the sleds each try for the gates goes. */
#define GATE_SEARCH_STEP (1 << 20)

struct __attribute__((packed)) transfer {
    uint8_t opcode;
    int32_t distance;
};

/* jmp *target(%rip), for trampolines that a sled can't reach. */
struct __attribute__((packed)) gate {
    uint16_t opcode;
    int32_t distance;
    uintptr_t target;
};

/* As trampolines.S pushes them. */
struct saved_registers {
    struct sled_frame frame;
    uint64_t others[6];
    uint64_t flags; /* at tail calls and events only */
    uint64_t frame_pointer;
    const uint8_t *returns_to;
};

void xray_entry_trampoline(void), xray_exit_trampoline(void), xray_tail_trampoline(void),
    xray_logged_entry_trampoline(void), xray_event_trampoline(void),
    xray_typed_event_trampoline(void);

static const struct shape {
    uint8_t size;
    uint16_t on; /* the head */
    uint8_t transfer_at, opcode;
    void (*trampoline)(void);
} shapes[SLED_KINDS] = {
    [SLED_ENTRY] = {11, MOVE_TO_R10D, 6, CALL, xray_entry_trampoline},
    [SLED_EXIT] = {11, MOVE_TO_R10D, 6, JUMP, xray_exit_trampoline},
    [SLED_TAIL] = {11, MOVE_TO_R10D, 6, CALL, xray_tail_trampoline},
    [SLED_LOGGED_ENTRY] = {11, MOVE_TO_R10D, 6, CALL, xray_logged_entry_trampoline},
    [SLED_EVENT] = {17, WIDE_NOP, 10, CALL, xray_event_trampoline},
    [SLED_TYPED_EVENT] = {22, WIDE_NOP, 14, CALL, xray_typed_event_trampoline},
};

/* Where each kind of sled goes: its trampoline, or a gate to it. */
static uintptr_t targets[SLED_KINDS];

static bool is_in_reach(uintptr_t target, uintptr_t lowest, uintptr_t highest)
{
    return (intptr_t)(target - lowest) < INT32_MAX &&
           (intptr_t)(highest + SLED_MOST_BYTES - target) < INT32_MAX;
}

/* Below the program, as the heap grows above it. */
static struct gate *map_page_near(uintptr_t lowest, uintptr_t highest, size_t page)
{
    uintptr_t start = lowest - lowest % page;
    for (uintptr_t at = start - GATE_SEARCH_STEP; at < start && is_in_reach(at, lowest, highest);
         at -= GATE_SEARCH_STEP) {
        void *memory =
            mmap((void *)at, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return NULL;
        if (is_in_reach((uintptr_t)memory, lowest, highest))
            return memory;
        munmap(memory, page);
    }
    return NULL;
}

bool xray_prepare_trampolines(uintptr_t lowest, uintptr_t highest)
{
    if (targets[0])
        return true;
    xray_find_vectors();

    bool are_near = true;
    for (int kind = 0; kind < SLED_KINDS; kind++)
        are_near &= is_in_reach((uintptr_t)shapes[kind].trampoline, lowest, highest);
    if (are_near) {
        for (int kind = 0; kind < SLED_KINDS; kind++)
            targets[kind] = (uintptr_t)shapes[kind].trampoline;
        return true;
    }

    size_t page = getpagesize();
    struct gate *gates = map_page_near(lowest, highest, page);
    if (!gates)
        return false;
    for (int kind = 0; kind < SLED_KINDS; kind++)
        gates[kind] = (struct gate){JUMP_THROUGH_MEMORY, 0, (uintptr_t)shapes[kind].trampoline};
    if (mprotect(gates, page, PROT_READ | PROT_EXEC) != 0) {
        munmap(gates, page);
        return false;
    }
    for (int kind = 0; kind < SLED_KINDS; kind++)
        targets[kind] = (uintptr_t)&gates[kind];
    return true;
}

static uint8_t *code_of(const struct sled *sled)
{
    return (uint8_t *)xray_sled_address(sled);
}

size_t xray_sled_bytes(const struct sled *sled)
{
    return sled->kind < SLED_KINDS ? shapes[sled->kind].size : HEAD_BYTES;
}

static uint16_t jump_over(const struct shape *shape)
{
    return SHORT_JUMP | (shape->size - HEAD_BYTES) << 8;
}

static struct transfer transfer_for(const struct sled *sled)
{
    const struct shape *shape = &shapes[sled->kind];
    uintptr_t next = xray_sled_address(sled) + shape->transfer_at + sizeof(struct transfer);
    return (struct transfer){shape->opcode, (int32_t)(targets[sled->kind] - next)};
}

static bool is_filled(const struct sled *sled, uint32_t id)
{
    const struct shape *shape = &shapes[sled->kind];
    struct transfer transfer = transfer_for(sled);
    return memcmp(code_of(sled) + shape->transfer_at, &transfer, sizeof transfer) == 0 &&
           (shape->on != MOVE_TO_R10D || memcmp(code_of(sled) + HEAD_BYTES, &id, sizeof id) == 0);
}

bool xray_sled_is_intact(const struct sled *sled, uint32_t id)
{
    if (sled->kind >= SLED_KINDS)
        return false;
    const struct shape *shape = &shapes[sled->kind];
    const uint8_t *code = code_of(sled);
    uint16_t head = *(const uint16_t *)code;
    if (head == shape->on)
        return is_filled(sled, id);
    if (sled->kind == SLED_EXIT)
        return code[0] == RETURN;
    return head == jump_over(shape) &&
           (shape->on == MOVE_TO_R10D || code[shape->transfer_at] == CALL);
}

/* An event's call is redirected too: it may lead to the PLT, whose binding changes registers. */
bool xray_sled_fill(const struct sled *sled, uint32_t id)
{
    if (is_filled(sled, id))
        return false;
    const struct shape *shape = &shapes[sled->kind];
    struct transfer transfer = transfer_for(sled);
    memcpy(code_of(sled) + shape->transfer_at, &transfer, sizeof transfer);
    if (shape->on == MOVE_TO_R10D)
        memcpy(code_of(sled) + HEAD_BYTES, &id, sizeof id);
    return true;
}

void xray_sled_toggle(const struct sled *sled, uint32_t id, bool is_on)
{
    const struct shape *shape = &shapes[sled->kind];
    uint8_t *code = code_of(sled);
    if (is_on && is_filled(sled, id))
        __atomic_store_n((uint16_t *)code, shape->on, __ATOMIC_RELEASE);
    else if (sled->kind == SLED_EXIT)
        __atomic_store_n(code, RETURN, __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint16_t *)code, jump_over(shape), __ATOMIC_RELEASE);
}

uintptr_t xray_return_address(const struct sled_frame *frame)
{
    return (uintptr_t)((const struct saved_registers *)frame)->returns_to;
}

static bool holds(unsigned condition, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1,
         overflow = flags >> 11 & 1, less = sign != overflow;
    /* In the order of their encodings, each of which is followed by its opposite. */
    const bool results[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return results[condition / 2] != condition % 2;
}

/* clang 14 puts the sled before a conditional tail call, so it also runs when the function stays.
 */
bool xray_tail_is_taken(const struct sled_frame *frame)
{
    const struct saved_registers *saved = (const struct saved_registers *)frame;
    const uint8_t *code = saved->returns_to;
    if ((code[0] & 0xf0) == SHORT_BRANCH)
        return holds(code[0] & 0xf, saved->flags);
    if (code[0] == ESCAPE && (code[1] & 0xf0) == ESCAPED_BRANCH)
        return holds(code[1] & 0xf, saved->flags);
    return true;
}
