/* The ways into the agent. Each keeps every register that the program could tell. */
#include <sys/syscall.h>

#include "agent/blocks.h"
#include "agent/counters.h"
#include "agent/linux/standalone.h"
#include "agent/linux/signals.h"
#include "agent/protocol.h"
#include "agent/x86_64/probe.h"

/* x87, SSE, AVX and AVX-512, in the standard layout. */
#define XSAVE_PARTS 0xe7
#define XSAVE_SIZE 2688
#define XSAVE_HEADER_AT 512

        .intel_syntax noprefix

.macro label name
        .globl \name
        .hidden \name
\name:
.endm

        .section .text.header, "ax"
label agent_header
        .irp name, record, untimed, block_log, count, call, leave, jump, watched_jump, tell
        .long agent_\name - agent_header, agent_\name\()_committed - agent_header
        .endr
        .long agent_restartables_end - agent_header
        .long agent_syscall - agent_header
        .long agent_started - agent_header
        .long agent_stack_changed - agent_header
        .long agent_payload - agent_header
        .long agent_hook - agent_header
        .long agent_standalone_hook - agent_header
        .long agent_ignore - agent_header
        .long agent_ignore_syscall - agent_header
        .long agent_join - agent_header
        .long agent_handler_thunks - agent_header
        .long agent_handlers - agent_header
        .irp name, agent_record, agent_mark, agent_call, agent_jump
        .long \name\()_event - agent_header, \name\()_write - agent_header
        .long \name\()_exact - agent_header, \name\()_coarse - agent_header
        .endr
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

.macro enter_frame name
        .balign 64
label \name
        push rax
        push rcx
        push rdx
        push rsi
.endm

.macro enter_restartable name
        enter_frame \name
label \name\()_restart
        mov ecx, [rip + agent_settings] /* is_recording */
        jrcxz \name\()_committed
.endm

.macro leave_restartable name
label \name\()_committed
        pop rsi
        pop rdx
        pop rcx
        pop rax
        ret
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

/* The top of a stack pointer is clear, so this leaves the whole clock 0. */
.macro write_stack_alone
        mov [rsi + rcx], rsp
        mov dword ptr [rsi + rcx + 8], 0
.endm

.macro write_value
        write_time rdi
.endm

.macro write_data
        mov [rsi + rcx], rdi
        mov [rsi + rcx + 8], r8d
.endm

/* Each loads the event's site into eax. */
.macro pushed_site
        mov eax, [rsp + 40]
.endm

/* Writes one event. No instruction here changes a flag, and all but rdtsc run in its shadow.
 *
 * The one store to the position commits the event. A thread that is signalled before that starts
 * again (see context.c), so there is no atomic instruction, no hole and no disorder in time. */
.macro write_event name, write, site
label \name\()_event
        movsxd rcx, dword ptr gs:[CHANNEL_POSITION]
        jrcxz \name\()_full
        mov esi, dword ptr gs:[CHANNEL_POSITION + 4]
        mov rax, qword ptr gs:[CHANNEL_SHARED]
        lea rsi, [rsi + rax]
        prefetchw [rsi + rcx + PREFETCH_DISTANCE]
label \name\()_write
        \write
        \site
        mov [rsi + rcx + 12], eax
        lea ecx, [rcx + RAW_EVENT_SIZE]
        mov dword ptr gs:[CHANNEL_POSITION], ecx
.endm

.macro leave_or_refill name
        leave_restartable \name
\name\()_full:
        call_c agent_refill
        movzx ecx, al
        jrcxz \name\()_committed
        jmp \name\()_event
.endm

.macro record name, write, is_probe
        enter_restartable \name
        .if \is_probe
        mov qword ptr gs:[CHANNEL_WHERE], WHERE_IN_PROBE
        .endif
        write_event \name, \write, pushed_site
        leave_or_refill \name
.endm

        .text
        record agent_record, write_stack, 1
        record agent_untimed, write_stack_alone, 1
        record agent_mark, write_value, 0
        record agent_data, write_data, 0

#include "agent/linux-x86_64/block_routines.S"
#include "agent/linux-x86_64/count_routines.S"
label agent_restartables_end

/* For the recorder to copy over NAME_write, where rax is the shared memory. */
.macro clocks name, value
label \name\()_exact
        write_time \value
label \name\()_coarse
        mov rax, [rax + SHARED_COARSE_CYCLES]
        mov [rsi + rcx], \value
        mov [rsi + rcx + 6], rax
        xchg ax, ax
        .if . - \name\()_coarse != \name\()_coarse - \name\()_exact
        .error "each must be of CLOCK_SPOT_SIZE"
        .endif
.endm

        clocks agent_record, rsp
        clocks agent_mark, rdi
        clocks agent_call, rsp
        clocks agent_jump, rsp

/* The same in a standalone, which sees no signal. There the kernel starts the routine again: it is a
 * restartable sequence. Whatever is rare goes to C, with the value, the site and the data. */
.macro standalone_record name, index, write, value
        enter_frame \name
1:      mov rax, [rip + agent_standalone + STANDALONE_SEQUENCE_AT]
        lea rcx, [rip + agent_standalone + STANDALONE_SEQUENCES + \index * STANDALONE_SEQUENCE_SIZE]
        mov qword ptr fs:[rax], rcx
label \name\()_restart
        mov rax, [rip + agent_standalone + STANDALONE_THREAD_AT]
        mov rcx, qword ptr fs:[rax + THREAD_MINUS_EPOCH]
        mov rdx, [rip + agent_epoch]
        lea rcx, [rcx + rdx + 1]
        jrcxz 2f
        jmp 3f
2:      mov rdx, qword ptr fs:[rax + THREAD_CHANNEL]
        movsxd rcx, dword ptr [rdx + CHANNEL_POSITION]
        jrcxz 3f
        mov esi, [rdx + CHANNEL_POSITION + 4]
        mov rax, [rdx + CHANNEL_SHARED]
        lea rsi, [rsi + rax]
        prefetchw [rsi + rcx + PREFETCH_DISTANCE]
        \write
        mov eax, [rsp + 40]
        mov [rsi + rcx + 12], eax
        mov rax, [rip + agent_standalone + STANDALONE_THREAD_AT]
        mov rdx, qword ptr fs:[rax + THREAD_CHANNEL]
        lea ecx, [rcx + RAW_EVENT_SIZE]
        mov [rdx + CHANNEL_POSITION], ecx
        leave_restartable \name
3:      mov ecx, [rip + agent_settings] /* is_recording */
        jrcxz \name\()_committed
        mov rax, \value
        mov esi, [rsp + 40]
        mov edx, r8d
        push rdi
        mov rdi, rax
        call_c standalone_record_slowly
        pop rdi
        jmp \name\()_committed
        .long STANDALONE_ABORT_SIGNATURE
label \name\()_abort
        jmp 1b
.endm

        standalone_record agent_standalone_record, 0, write_stack, rsp
        standalone_record agent_standalone_mark, 1, write_value, rdi
        standalone_record agent_standalone_data, 2, write_data, rdi

/* The same for C: the value, the site, and for data four more bytes. */
.macro from_c name, routine, standalone_routine
label \name
        mov r8d, edx
        push rsi
        cmp qword ptr [rip + agent_standalone + STANDALONE_THREAD_AT], 0
        jne 1f
        call \routine
        pop rsi
        ret
1:      call \standalone_routine
        pop rsi
        ret
.endm

        from_c agent_record_value, agent_mark, agent_standalone_mark
        from_c agent_record_data, agent_data, agent_standalone_data

.macro hook name, routine
label \name
        push rcx
        mov rcx, [rip + agent_listener]
        jrcxz 1f
        pop rcx
        jmp agent_listened
1:      pop rcx
        jmp \routine
.endm

        hook agent_hook, agent_record
        hook agent_standalone_hook, agent_standalone_record

label agent_ignore
        ret

label agent_ignore_syscall
        jmp rcx

/* Calls the program's code, in rcx, with three arguments. It finds an aligned stack and an empty x87
 * unit, and may change any vector register. */
label call_with_vectors_saved
        push rbp
        mov rbp, rsp
        sub rsp, XSAVE_SIZE
        and rsp, -64
        mov r8, rdx
        xor edx, edx
        .irp word, 0, 1, 2, 3, 4, 5, 6, 7
        mov [rsp + XSAVE_HEADER_AT + 8 * \word], rdx
        .endr
        mov eax, XSAVE_PARTS
        xsave64 [rsp]
        emms
        mov rdx, r8
        call rcx
        xor edx, edx
        mov eax, XSAVE_PARTS
        xrstor64 [rsp]
        leave
        ret

/* A probe's routine in C, which gets the site, the program's stack pointer, the return address and
 * the program's first three arguments. values.c reads the registers that are saved around those. */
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
        probe_in_c agent_stack_changed, agent_on_stack_change
        probe_in_c agent_payload, agent_on_payload
        probe_in_c agent_listened, agent_on_hook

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

/* One for each signal handler of the program. Calls and returns pair up here too, for the kernel
 * has put the restorer's address on the shadow stack. */
label agent_handler_thunks
        .set index, 0
        .rept MOST_HANDLERS
        mov ecx, index
        .byte 0xe9 /* jmp 1f, in exactly HANDLER_THUNK_SIZE bytes with that */
        .long 1f - . - 4
        .set index, index + 1
        .endr
1:      push rdi
        push rsi
        push rdx
        call agent_on_signal
        mov r11, rax
        movzx ecx, dl
        xor eax, eax
        pop rdx
        pop rsi
        pop rdi
        jrcxz 2f
        push rdx
        call r11
        mov rdi, [rsp]
        call before_signal_return
        pop rdx
label agent_return
        ret
2:      jmp r11 /* not a call: the handler's caller is still the kernel's frame */

        .section .note.GNU-stack, "", @progbits
