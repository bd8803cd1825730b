/* The ways into the agent. Each keeps every register that the program could tell. */
#include <sys/syscall.h>

#include "agent/linux/signals.h"
#include "agent/protocol.h"
#include "agent/x86_64/probe.h"

        .intel_syntax noprefix

.macro label name
        .globl \name
        .hidden \name
\name:
.endm

        .section .text.header, "ax"
label agent_header
        .long agent_record - agent_header
        .long agent_record_committed - agent_header
        .long agent_syscall - agent_header
        .long agent_started - agent_header
        .long agent_switched - agent_header
        .long agent_payload - agent_header
        .long agent_settings - agent_header
        .long agent_end - agent_header

/* Calls C with the registers saved that the record routine hasn't saved already. */
.macro call_c function
        pushfq
        cld
        push rdi
        push r8
        push r9
        push r10
        push r11
        call \function
        pop r11
        pop r10
        pop r9
        pop r8
        pop rdi
        popfq
.endm

/* Each writes the first 12 bytes of the event at rsi + rcx, and may change rax and rdx. */
.macro write_time value
        rdtsc
        mov [rsi + rcx], \value
        mov [rsi + rcx + 6], eax
        mov [rsi + rcx + 10], dx
.endm

.macro write_stack
        write_time rsp
.endm

.macro write_value
        write_time rdi
.endm

.macro write_data
        mov [rsi + rcx], rdi
        mov [rsi + rcx + 8], r8d
.endm

/* Writes one event. No instruction here changes a flag, and all but rdtsc run in its shadow.
 *
 * The one store to the position commits the event. A thread that is signalled before that starts
 * again (see context.c), so there is no atomic instruction, no hole and no disorder in time. */
.macro record name, write
        .balign 64
label \name
        push rax
        push rcx
        push rdx
        push rsi
label \name\()_restart
        mov ecx, [rip + agent_settings] /* is_recording */
        jrcxz \name\()_committed
        movsxd rcx, dword ptr gs:[SLOT_POSITION]
        jrcxz 1f
        mov esi, dword ptr gs:[SLOT_POSITION + 4]
        mov rax, qword ptr gs:[SLOT_SHARED]
        lea rsi, [rsi + rax]
        prefetchw [rsi + rcx + PREFETCH_DISTANCE]
        \write
        mov eax, [rsp + 40]
        mov [rsi + rcx + 12], eax
        lea ecx, [rcx + RAW_EVENT_SIZE]
        mov dword ptr gs:[SLOT_POSITION], ecx
label \name\()_committed
        pop rsi
        pop rdx
        pop rcx
        pop rax
        ret
1:      call_c agent_refill
        movzx ecx, al
        jrcxz \name\()_committed
        jmp \name\()_restart
.endm

        .text
        record agent_record, write_stack
        record agent_mark, write_value
        record agent_data, write_data

/* The same for C: the value, the site, and for data four more bytes. */
.macro from_c name, routine
label \name
        mov r8d, edx
        push rsi
        call \routine
        pop rsi
        ret
.endm

        from_c agent_record_value, agent_mark
        from_c agent_record_data, agent_data

/* A probe's routine in C, which gets the site, the program's stack pointer, the return address and
 * the program's first three arguments. */
.macro probe_in_c name, function
label \name
        push rax
        push rcx
        push rdx
        push rsi
        push rdi
        mov edi, [rsp + 48]
        lea rsi, [rsp + 8 + PROBE_DEPTH]
        mov rdx, [rsp + 40]
        mov rcx, rsp
        call_c \function
        pop rdi
        pop rsi
        pop rdx
        pop rcx
        pop rax
        ret
.endm

        probe_in_c agent_started, agent_on_start
        probe_in_c agent_switched, agent_on_switch
        probe_in_c agent_payload, agent_on_payload

/* Lays out a struct syscall_frame, lets C change it, and goes where it then says. */
.macro with_syscall_frame function
        lea rsp, [rsp - RED_ZONE]
        pushfq
        cld
        push r11
        push rcx
        push r9
        push r8
        push r10
        push rdx
        push rsi
        push rdi
        push rax
        mov rdi, rsp
        call \function
        pop rax
        pop rdi
        pop rsi
        pop rdx
        pop r10
        pop r8
        pop r9
        pop rcx
        pop r11
        popfq
        lea rsp, [rsp + RED_ZONE]
        jmp rcx
.endm

label agent_syscall
        with_syscall_frame agent_on_syscall

/* Makes a task. The child may get a new stack or borrow this one, so nothing waits on it: r9, which
 * none of these calls reads, points at a struct birth. */
label agent_spawn
        syscall
label agent_spawned
        mov rcx, rax
        jrcxz 1f
        jmp agent_adopted
1:      mov rcx, [r9]
        wrgsbase rcx
label agent_adopted
        with_syscall_frame agent_on_spawned

/* One for each signal handler of the program. The address that its call pushes says which. */
label agent_handler_thunks
        .rept MOST_HANDLERS
        .byte 0xe8 /* call 1f, in exactly HANDLER_THUNK_SIZE bytes */
        .long 1f - . - 4
        .endr
1:      pop rcx
        push rdi
        push rsi
        push rdx
        call agent_on_signal
        pop rdx
        pop rsi
        pop rdi
        mov r11, rax
        xor eax, eax
        jmp r11 /* not a call: the handler's caller is still the kernel's frame */

/* Stands in for a C library's return from a signal, where that has no probe. */
label agent_restorer
        mov eax, SYS_rt_sigreturn
        lea rcx, [rip + 1f]
        jmp agent_syscall
1:      syscall

        .section .note.GNU-stack, "", @progbits
