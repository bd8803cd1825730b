/* Moves an interrupted thread between the stubs and the program's own addresses. */
#include "agent/linux/confined.h"
#include "agent/linux/signals.h"
#include "agent/linux/tasks.h"

#pragma GCC visibility push(hidden)
extern const struct agent_header agent_header;
extern const char agent_mark_restart[], agent_mark_committed[];
extern const char agent_data_restart[], agent_data_committed[];
extern const char agent_block_log_sent[], agent_block_log_committed[];
extern const char agent_tell_sent[], agent_tell_committed[];
extern const char agent_spawned[], agent_adopted[], agent_return[];
#pragma GCC visibility pop

#define NEAR_CALL 0xe8
#define NEAR_JUMP 0xe9
#define NEAR_JUMP_SIZE 5
#define FAR_JUMP_SIZE 6 /* before its literal */
#define SAVED_REGISTERS 4
#define GS_PREFIX 0x65
#define POP_TO_MEMORY 0x8f
/* The first four bytes of each. */
#define DROP_WORD 0x24648d48          /* lea rsp, [rsp + 8] */
#define PUSH_BEFORE_JUMP 0x000535ff   /* push [rip + 5] */
#define POP_TARGET 0xf024448f         /* pop [rsp - 16] */
#define PUSH_BEFORE_TARGET 0x000435ff /* push [rip + 4] */
#define JUMP_TO_TARGET 0xf82464ff     /* jmp [rsp - 8] */
#define DROP_WORD_SIZE 5
#define PUSH_LITERAL_SIZE 6

_Static_assert(offsetof(struct agent_settings, options.shared) == 8, "the assembly relies on it");

/* The kernel ignores the GS and FS selectors of a context. The point to resume at goes there, so
 * that it stays with the registers if a handler copies them, as a scheduler of fibers does. */
#define NOTE_SHIFT 16
#define NOTE_MASK 0xffffffffULL
#define NOTE_IS_FAULT 0x80000000U
/* In place of a point, the note holds the offset of code that ran where it is. */
#define NOTE_STAYS 0x40000000U
/* A shadow stack still holds the return address of the routine that the thread was taken out of:
 * that of the point's probe, or of the one before the point. */
#define NOTE_IS_CALLING 0x20000000U
#define NOTE_IS_RETURNING 0x10000000U

uint64_t context_pc(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RIP];
}

uint64_t context_stack_pointer(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RSP];
}

static bool is_between(uint64_t address, const char *start, const char *end)
{
    return address >= (uint64_t)start && address < (uint64_t)end;
}

static uint64_t stub_behind(uint64_t address)
{
    const struct stub_area *area = area_with_code(address);
    if (!area || area->code_end - address < NEAR_JUMP_SIZE ||
        *(const uint8_t *)address != NEAR_JUMP)
        return 0;
    int32_t offset;
    __builtin_memcpy(&offset, (const void *)(address + 1), sizeof offset);
    uint64_t target = address + NEAR_JUMP_SIZE + offset;
    return target - area->start < area->points ? target : 0;
}

bool leads_to_stub(uint64_t address)
{
    return stub_behind(address);
}

/* Returns from the record routine, or one like it: to just after the call if the event is
 * committed, and else to the call itself. Its pushes and pops take one byte each. Gives the
 * bit of a note that says which, or 0. */
static uint32_t leave_routine(greg_t *registers, struct restartable routine)
{
    const char *start = (const char *)&agent_header + routine.start;
    const char *end = (const char *)&agent_header + routine.committed;
    static const uint8_t saved[SAVED_REGISTERS] = {REG_RAX, REG_RCX, REG_RDX, REG_RSI};
    uint64_t pc = registers[REG_RIP], on_stack = SAVED_REGISTERS;
    if (!is_between(pc, start, end + SAVED_REGISTERS + 1))
        return 0;
    bool committed = pc >= (uint64_t)end;
    if (pc < (uint64_t)start + SAVED_REGISTERS)
        on_stack = pc - (uint64_t)start;
    else if (committed)
        on_stack -= pc - (uint64_t)end;
    const greg_t *stack = (const greg_t *)registers[REG_RSP];
    while (on_stack)
        registers[saved[--on_stack]] = *stack++;
    registers[REG_RIP] = *stack++ - (committed ? 0 : PROBE_RETURN_AT - PROBE_CALL_AT);
    registers[REG_RSP] = (greg_t)stack;
    return committed ? NOTE_IS_RETURNING : NOTE_IS_CALLING;
}

/* Without one, the instruction does nothing. */
static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    return pointer;
}

/* Undoes leave_routine as far as a shadow stack needs. The return address is still in its place,
 * since the signal's frame went below it. */
static void enter_routine(greg_t *registers, bool is_done)
{
    registers[REG_RSP] -= sizeof(uint64_t);
    uint64_t return_address = *(const uint64_t *)registers[REG_RSP];
    int32_t offset;
    __builtin_memcpy(&offset, (const void *)(return_address - sizeof offset), sizeof offset);
    registers[REG_RIP] = is_done ? (greg_t)agent_return : (greg_t)(return_address + offset);
}

static bool starts_with(uint64_t address, uint32_t bytes)
{
    uint32_t found;
    __builtin_memcpy(&found, (const void *)address, sizeof found);
    return found == bytes;
}

/* A door that is a call leaves a word on the stack, and so does each step of the call that it has
 * moved. See emit_moved_call. Gives the point without that word, or NULL. */
static const struct point *leave_call(greg_t *registers, const struct stub_area *area,
                                      const struct point *point)
{
    uint64_t pc = registers[REG_RIP], start = area->start + point->stub;
    bool is_at_door = starts_with(pc, DROP_WORD) &&
                      ((const uint8_t *)pc)[DROP_WORD_SIZE - 1] == sizeof(uint64_t) &&
                      point + 1 < area_points(area) + area->point_count &&
                      area->start + point[1].stub == pc + DROP_WORD_SIZE;
    bool has_pushed = starts_with(pc, POP_TARGET) || starts_with(pc, JUMP_TO_TARGET) ||
                      (pc == start + PUSH_LITERAL_SIZE && starts_with(start, PUSH_BEFORE_JUMP));
    if (is_at_door || has_pushed)
        registers[REG_RSP] += sizeof(uint64_t);
    return is_at_door                                          ? point + 1
           : has_pushed || starts_with(pc, PUSH_BEFORE_TARGET) ? point
                                                               : NULL;
}

/* Takes the thread to the start or the end of the probe that it is in. */
static const struct point *leave_probe(greg_t *registers, const struct stub_area *area,
                                       const struct point *point)
{
    uint64_t into = registers[REG_RIP] - (area->start + point->stub);
    if (!into)
        return point;
    /* What a stub does to its thread's channel by itself can start again, until its last step. */
    const uint8_t *start = (const uint8_t *)(area->start + point->stub);
    if (start[0] == GS_PREFIX) {
        registers[REG_RSP] -= start[1] == POP_TO_MEMORY ? sizeof(uint64_t) : 0;
        return point;
    }
    if (!point->is_probe || into >= PROBE_SIZE)
        return leave_call(registers, area, point);
    registers[REG_RSP] += into == PROBE_PUSH_AT ? RED_ZONE : RED_ZONE + sizeof(uint64_t);
    return into == PROBE_PUSH_AT || start[into] == NEAR_CALL ? point : point + 1;
}

static void set_note(greg_t *registers, uint64_t note)
{
    uint64_t selectors = (registers[REG_CSGSFS] & ~(NOTE_MASK << NOTE_SHIFT)) | note << NOTE_SHIFT;
    registers[REG_CSGSFS] = (greg_t)selectors;
}

bool context_present(ucontext_t *context, bool is_fault)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t pc = registers[REG_RIP];
    if (is_between(pc, agent_spawned, agent_adopted) && registers[REG_RAX] == 0)
        set_current_channel(((const struct birth *)registers[REG_R9])->channel);
    if (is_between(pc, agent_mark_restart, agent_mark_committed))
        registers[REG_RIP] = (greg_t)agent_mark_restart;
    if (is_between(pc, agent_data_restart, agent_data_committed))
        registers[REG_RIP] = (greg_t)agent_data_restart;

    if (is_between(pc, agent_block_log_sent, agent_block_log_committed)) {
        block_log_clear(current_channel());
        registers[REG_RIP] = (greg_t)agent_block_log_committed;
    }

    if (is_between(pc, agent_tell_sent, agent_tell_committed))
        registers[REG_RIP] = (greg_t)agent_tell_committed;

    /* An island lies amid other code, and the thunks lie before the first point. */
    uint64_t stub = is_fault ? 0 : stub_behind(pc);
    const struct stub_area *area = area_with_stub(pc);
    if (stub)
        registers[REG_RIP] = (greg_t)stub;
    else if (area && !point_before_stub(area, pc) && *(const uint16_t *)pc == 0x25ff)
        __builtin_memcpy(&registers[REG_RIP], (const void *)(pc + FAR_JUMP_SIZE), sizeof pc);
    uint32_t left = 0;
    for (unsigned i = 0; i < RESTARTABLE_COUNT; i++)
        left |= leave_routine(registers, agent_header.restartables[i]);
    left = left && has_shadow_stack() ? left : 0;

    /* The stub of a call that kept its place, or of a door, starts with the probe of another way.
     */
    area = shared_memory()->probes_blocks ? area_with_code(registers[REG_RIP]) : NULL;
    if (area)
        set_note(registers, NOTE_STAYS | (registers[REG_RIP] - area->code_start));

    area = area_with_stub(registers[REG_RIP]);
    const struct point *point = area ? point_before_stub(area, registers[REG_RIP]) : NULL;
    point = point ? leave_probe(registers, area, point) : NULL;
    if (!point && left)
        enter_routine(registers, left & NOTE_IS_RETURNING);
    if (!point)
        return false;
    uint64_t original = area->code_start + point->original;
    registers[REG_RIP] = (greg_t)original;
    set_note(registers, (point - area_points(area) + 1) | (is_fault ? NOTE_IS_FAULT : 0) | left);
    return true;
}

/* Where to go on for an address in the program's code, which may be in the middle of a jump of
 * ours. */
static uint64_t resumable(uint64_t address, uint32_t number, bool only_noted)
{
    const struct stub_area *area = area_with_code(address);
    /* Stubs that were given up may need a thread register that is gone. */
    if (!area || area->is_restored || number == (NOTE_STAYS | (address - area->code_start)))
        return address;
    const struct point *point =
        number && number <= area->point_count ? area_points(area) + number - 1 : NULL;
    if (point && area->code_start + point->original == address)
        return area->start + point->stub;
    if (only_noted || leads_to_stub(address))
        return address;
    const struct point *noted = point;
    point = point_of_original(area, address);
    /* A handler that only skips an instruction leaves the block log of blocks whole. */
    if (point && point - 1 != noted)
        block_log_lose();
    return point ? area->start + point->stub : address;
}

void context_resume(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint32_t note = registers[REG_CSGSFS] >> NOTE_SHIFT, number = note & ~NOTE_IS_FAULT;
    uint32_t left = note & NOTE_STAYS ? 0 : note & (NOTE_IS_CALLING | NOTE_IS_RETURNING);
    uint64_t pc = registers[REG_RIP];
    number &= ~left;
    set_note(registers, 0);
    registers[REG_RIP] = (greg_t)resumable(pc, number, false);
    if (left && resumable(pc, number, true) != pc) {
        registers[REG_RSP] -= RED_ZONE + sizeof(uint64_t);
        enter_routine(registers, left & NOTE_IS_RETURNING);
    }
    /* A handler that preempts by making the thread call something has pushed the address that it
     * saw. */
    if (number && !(note & NOTE_IS_FAULT) && resumable(pc, number, true) == pc) {
        uint64_t *pushed = (uint64_t *)registers[REG_RSP];
        if (kernel_can_read((uint64_t)pushed) != UNREADABLE &&
            resumable(*pushed, number, true) != *pushed)
            *pushed = resumable(*pushed, number, true);
    }
}
