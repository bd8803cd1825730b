#include "target/linux/resumption.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "isa/decode.h"
#include "isa/x86_64/zydis.h"
#include "target/linux/injection.h"
#include "target/linux/proc.h"
#include "target/process.h"

/* A C library's wrapper returns within a few. */
#define WRAPPER_MOST_INSTRUCTIONS 64

/* The stack while a thread makes its remainder, from the stack pointer up. */
struct frame {
    struct framed_step {
        struct system_call call;
        struct framed_rule {
            struct step_rule rule;
            uint64_t ending; /* its address */
        } then;
    } steps[REMAINDER_MOST_STEPS];
    struct ending {
        uint64_t rdi, rsi, rdx, r10, r8, r9, rip, r11, flags, rsp;
        /* For later stops. */
        uint64_t number, result, deadline_ns;
    } ending;
    struct remainder_data data;
};

_Static_assert(sizeof(struct frame) <= RESUMPTION_STACK_BYTES, "injected calls go below it");

/* Makes the steps of that frame. It is copied to the unused end of the vDSO, and stays there. A
 * system call overwrites rcx, so that is free for the way back. */
__asm__(".pushsection .rodata\n"
        ".intel_syntax noprefix\n"
        "remainder_code:\n"
        "   pop rax; pop rdi; pop rsi; pop rdx; pop r10; pop r8; pop r9\n"
        "   syscall\n"
        "remainder_called:\n"
        "   pop rdi; pop rsi; pop rdx; pop r8; pop r9\n" /* struct framed_rule */
        "   mov rcx, rax; sub rcx, rdi; cmp rcx, rsi; jbe remainder_code\n"
        "   test rax, rax; cmovz rax, r8; jz 2f; jns 1f\n"
        "   test rdx, rdx; jz 2f; xor eax, eax\n"
        "1: add rax, rdx\n"
        "2: mov rsp, r9\n"
        "   pop rdi; pop rsi; pop rdx; pop r10; pop r8; pop r9; pop rcx; pop r11; popfq; pop rsp\n"
        "   jmp rcx\n"
        ".att_syntax\n"
        ".org remainder_code + 96\n"
        ".popsection");
extern const uint8_t remainder_code[] __attribute__((visibility("hidden")));
extern const uint8_t remainder_called[] __attribute__((visibility("hidden")));

_Static_assert(VDSO_REMAINDER_ROOM == 96, "the assembly relies on it");

static uint64_t called_at(void)
{
    return (uint64_t)remainder_called - (uint64_t)remainder_code;
}

static bool holds_code(int tid, uint64_t address)
{
    uint8_t bytes[VDSO_REMAINDER_ROOM];
    return (address + VDSO_ROOM) % PAGE_BYTES == 0 &&
           process_read(tid, address, bytes, sizeof bytes) &&
           memcmp(bytes, remainder_code, sizeof bytes) == 0;
}

/* 0 if it can't be there. */
static uint64_t place_code(int tid)
{
    uint64_t end = proc_mapping_named(tid, "[vdso]").end, address = end - VDSO_ROOM;
    uint64_t words[VDSO_REMAINDER_ROOM / sizeof(uint64_t)], ours[COUNT_OF(words)];
    memcpy(ours, remainder_code, sizeof ours);
    if (!end || !process_read(tid, address, words, sizeof words))
        return 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i] && words[i] != ours[i])
            return 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i] != ours[i] &&
            ptrace(PTRACE_POKEDATA, tid, address + i * sizeof *ours, ours[i]))
            return 0;
    return address;
}

/* Whether it stands at the remainder's system call, or just behind it. */
static bool read_rule(int tid, uint64_t pc, uint64_t stack_pointer, struct framed_rule *then)
{
    return (holds_code(tid, pc - called_at()) ||
            holds_code(tid, pc + SYSCALL_SIZE - called_at())) &&
           process_read(tid, stack_pointer, then, sizeof *then);
}

uint64_t resumption_saved_pc(int tid, uint64_t pc, uint64_t stack_pointer)
{
    struct framed_rule then;
    return read_rule(tid, pc, stack_pointer, &then) ? then.ending + offsetof(struct ending, rip)
                                                    : 0;
}

/* Takes a thread out of its remainder, as if all had been one call. */
static void leave_remainder(struct user_regs_struct *r, struct interrupted_call *interrupted)
{
    int tid = interrupted->tid;
    struct framed_rule then;
    struct framed_step next;
    struct ending end;
    if (!read_rule(tid, r->rip, r->rsp, &then) ||
        !process_read(tid, r->rsp + sizeof then, &next, sizeof next) ||
        !process_read(tid, then.ending, &end, sizeof end))
        return;
    const struct step_rule *rule = &then.rule;
    int64_t result = (int64_t)r->rax;
    bool is_before = (r->rip + SYSCALL_SIZE - called_at() + VDSO_ROOM) % PAGE_BYTES == 0;
    bool is_cut = is_before || result == -EINTR || result_restarts(result);
    if (is_cut || result - rule->least <= rule->span) {
        int64_t done = is_cut ? rule->done : next.then.rule.done;
        result = done ? done : (int64_t)end.result;
        interrupted->sleep.is_asleep |= is_cut;
    } else if (result > 0) {
        result += rule->done;
    } else if (result == 0 || rule->done) {
        result = result ? rule->done : rule->if_zero;
    }
    interrupted->was_in_remainder = true;
    interrupted->has_progressed = result != (int64_t)end.result;
    interrupted->deadline_ns = end.deadline_ns;
    r->rdi = end.rdi, r->rsi = end.rsi, r->rdx = end.rdx;
    r->r10 = end.r10, r->r8 = end.r8, r->r9 = end.r9;
    r->rcx = r->rip = end.rip, r->r11 = end.r11, r->eflags = end.flags, r->rsp = end.rsp;
    r->orig_rax = end.number, r->rax = result;
}

static bool mentions(const struct decoded *decoded, ZydisRegister whole)
{
    for (size_t i = 0; i < decoded->insn.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                ? whole_register(operand->reg.value) == whole
                : operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                      (whole_register(operand->mem.base) == whole ||
                       whole_register(operand->mem.index) == whole))
            return true;
    }
    return false;
}

/* Whether every way on from `pc` returns without a look at r10, which no caller may rely on. */
static bool forgets_fourth_argument(int tid, uint64_t pc)
{
    uint64_t places[WRAPPER_MOST_INSTRUCTIONS + 2] = {pc};
    size_t count = 1;
    for (size_t at = 0; at < count; at++) {
        uint8_t bytes[INSN_MOST_BYTES];
        struct insn insn;
        struct decoded decoded;
        if (count > WRAPPER_MOST_INSTRUCTIONS ||
            !process_read(tid, places[at], bytes, sizeof bytes) ||
            !insn_decode(bytes, sizeof bytes, places[at], &insn) ||
            !decode_fully(bytes, sizeof bytes, &decoded) ||
            mentions(&decoded, ZYDIS_REGISTER_R10) || insn.kind == INSN_SYSCALL ||
            insn.kind == INSN_JUMP_INDIRECT)
            return false;
        uint64_t ways[] = {insn_falls_through(insn.kind) ? places[at] + insn.length : pc,
                           insn_has_target(insn.kind) && insn.kind != INSN_CALL ? insn.target : pc};
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            size_t known = 0;
            while (known < count && places[known] != ways[way])
                known++;
            if (known == count)
                places[count++] = ways[way];
        }
    }
    return true;
}

static struct system_call call_of(const struct user_regs_struct *r)
{
    return (struct system_call){r->orig_rax, {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}};
}

/* That leaves the program's stack as it is, for debuggers and unwinders. The timeout of epoll_wait,
 * where most servers are found, is the fourth argument. */
static bool fits_own_instruction(int tid, const struct user_regs_struct *registers,
                                 const struct remainder *remainder)
{
    struct system_call own = call_of(registers);
    const struct remainder_step *step = remainder->steps;
    return remainder->count == 1 && !step->rule.done &&
           memcmp(&own, &step->call, sizeof own) == 0 &&
           (!remainder->deadline_ns || forgets_fourth_argument(tid, registers->rip));
}

static uint64_t frame_at(const struct user_regs_struct *registers)
{
    return registers->rsp - RED_ZONE - sizeof(struct frame);
}

void resumption_plan(int tid, const struct sleep *sleep, struct user_regs_struct *registers,
                     struct resumption *resumption)
{
    struct interrupted_call interrupted = {.tid = tid, .sleep = *sleep};
    struct remainder *remainder = &resumption->remainder;
    *resumption = (struct resumption){.code = resumption->code};
    leave_remainder(registers, &interrupted);
    if (!is_behind_call(tid, registers))
        return;
    /* Some calls, such as epoll_wait, fail when they are so much as stopped. A close that does has
     * still closed. */
    if ((int64_t)registers->rax == -EINTR && registers->orig_rax != SYS_close)
        registers->rax = -ERESTARTNOHAND;
    /* A filter may not expect the call by which the kernel goes on with a sleep. */
    if ((int64_t)registers->rax == -ERESTART_RESTARTBLOCK &&
        !thread_may_call(tid, SYS_restart_syscall, call_of(registers).arguments))
        registers->rax = -ERESTARTNOHAND;
    /* A clone that has yet to be made must pass the probe that we may put before it. */
    if ((int64_t)registers->rax == -ERESTARTNOINTR) {
        restart_call(registers);
        return;
    }
    interrupted.call = call_of(registers);
    interrupted.result = (int64_t)registers->rax;
    interrupted.data_at = frame_at(registers) + offsetof(struct frame, data);
    remainder_find(&interrupted, remainder);
    resumption->needs_code = remainder->count && !fits_own_instruction(tid, registers, remainder);
    if (resumption->needs_code && !resumption->code)
        resumption->code = place_code(tid);
}

static bool write_frame(int tid, const struct user_regs_struct *r,
                        const struct remainder *remainder)
{
    struct frame frame = {.ending = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9, r->rip, r->r11,
                                     r->eflags, r->rsp, r->orig_rax, r->rax,
                                     remainder->deadline_ns},
                          .data = remainder->data};
    for (size_t i = 0; i < remainder->count; i++)
        frame.steps[i] = (struct framed_step){
            remainder->steps[i].call,
            {remainder->steps[i].rule, frame_at(r) + offsetof(struct frame, ending)}};
    return process_write(tid, frame_at(r), &frame, sizeof frame);
}

struct user_regs_struct resumption_registers(int tid, const struct user_regs_struct *registers,
                                             struct resumption *resumption)
{
    struct user_regs_struct r = *registers;
    struct remainder *remainder = &resumption->remainder;
    remainder_update_timeout(tid, remainder);
    if (!remainder->count)
        return r;
    if (resumption->needs_code) {
        if (!resumption->code || !write_frame(tid, registers, remainder))
            return r;
        r.rip = resumption->code + called_at();
        r.rsp = frame_at(registers) + offsetof(struct framed_step, then);
    }
    /* As if it had just been interrupted in its first step, so that a signal which has come
     * meanwhile ends the call as it would have. */
    const struct system_call *call = &remainder->steps[0].call;
    const uint64_t *arguments = call->arguments;
    r.orig_rax = call->number, r.rax = -ERESTARTNOHAND;
    r.rdi = arguments[0], r.rsi = arguments[1], r.rdx = arguments[2];
    r.r10 = arguments[3], r.r8 = arguments[4], r.r9 = arguments[5];
    return r;
}
