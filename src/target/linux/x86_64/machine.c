#include "target/linux/machine.h"

#include <asm/perf_regs.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/ucontext.h>

#define DEBUG_CONTROL 7
#define FIRST_BREAKPOINT_ON 1
/* A signal frame starts with the handler's return address. */
#define RETURN_ADDRESS_BYTES 8

const unsigned own_call_register = PERF_REG_X86_BX;
const uint64_t unwinding_registers =
    1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP;
const uint16_t trap_flag = 0x100;
const int branch_step_request = PTRACE_SINGLEBLOCK;

bool registers_load(int tid, struct user_regs_struct *registers)
{
    return ptrace(PTRACE_GETREGS, tid, 0, registers) == 0;
}

void registers_store(int tid, const struct user_regs_struct *registers)
{
    ptrace(PTRACE_SETREGS, tid, 0, registers);
}

uint64_t registers_pc(const struct user_regs_struct *registers)
{
    return registers->rip;
}

void registers_set_pc(struct user_regs_struct *registers, uint64_t pc)
{
    registers->rip = pc;
}

uint64_t registers_stack_pointer(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

long registers_next_call(const struct user_regs_struct *registers)
{
    return (long)registers->rax;
}

uint64_t registers_call_error(const struct user_regs_struct *registers)
{
    return (int64_t)registers->orig_rax >= 0 && (int64_t)registers->rax < 0 ? -registers->rax : 0;
}

bool registers_have_trap_flag(const struct user_regs_struct *registers)
{
    return registers->eflags & trap_flag;
}

void registers_clear_trap_flag(struct user_regs_struct *registers)
{
    registers->eflags &= ~(uint64_t)trap_flag;
}

uint64_t signal_frame_context(uint64_t frame)
{
    return frame + RETURN_ADDRESS_BYTES;
}

uint64_t signal_frame_flags(uint64_t frame)
{
    return signal_frame_context(frame) + offsetof(ucontext_t, uc_mcontext.gregs[REG_EFL]);
}

uint64_t signal_frame_returned_from(uint64_t stack_pointer)
{
    return stack_pointer - RETURN_ADDRESS_BYTES;
}

bool set_breakpoint(int tid, uint64_t address)
{
    if (address && ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[0]), address))
        return false;
    return !ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[DEBUG_CONTROL]),
                   address ? FIRST_BREAKPOINT_ON : 0L);
}
