/* What this folder needs to know of the processor. A port of Linux to another one implements this
 * header, step_abilities_probe and signal_frames.c in a folder beside x86_64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/* perf's number for the register that agent/own_calls.h speaks of. */
extern const unsigned own_call_register;
/* Its mask for the frame pointer, the stack pointer and the program counter, which it must write in
 * that order. */
extern const uint64_t unwinding_registers;

/* Of a thread in a ptrace stop. */
bool registers_load(int tid, struct user_regs_struct *registers);
void registers_store(int tid, const struct user_regs_struct *registers);

uint64_t registers_pc(const struct user_regs_struct *registers);
void registers_set_pc(struct user_regs_struct *registers, uint64_t pc);
uint64_t registers_stack_pointer(const struct user_regs_struct *registers);

/* The system call that the next instruction would make, if it is one. */
long registers_next_call(const struct user_regs_struct *registers);
/* The errno of the system call that the thread is leaving, or 0 if it is in none. */
uint64_t registers_call_error(const struct user_regs_struct *registers);

/* The bit by which a program could see that it is stepped, in the flags that it saves; or 0. */
extern const uint16_t trap_flag;
bool registers_have_trap_flag(const struct user_regs_struct *registers);
void registers_clear_trap_flag(struct user_regs_struct *registers);

/* A signal frame is known by the stack pointer at its handler's first instruction. */
uint64_t signal_frame_context(uint64_t frame); /* the address of its ucontext_t */
uint64_t signal_frame_flags(uint64_t frame);   /* and of the saved flags */
/* The frame that rt_sigreturn takes, by the stack pointer at that call. */
uint64_t signal_frame_returned_from(uint64_t stack_pointer);

/* Stops the thread before it runs the instruction there. 0 takes the breakpoint away. */
bool set_breakpoint(int tid, uint64_t address);

/* The ptrace request that runs up to the next taken branch, where step_abilities_probe finds one.
 */
extern const int branch_step_request;
