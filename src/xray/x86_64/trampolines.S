/* Where sleds lead. Every instruction has frame rules, so exceptions and backtraces get through.
 *
 * All registers are kept, not only those of the usual convention: a function may have another, and
 * an event stands in the middle of one. Nothing is assumed of the stack's alignment. */
#include <cet.h>

#include "xray/kinds.h"
#include "xray/x86_64/vectors.h"

#define X87_TOP 0x3800 /* in the status word; 0 while the register stack is empty */
#define XSAVE_HEADER 512
#define NOP 0x90
#define EACH_VECTOR .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

#define DWARF_RSP 7
#define DW_CFA_val_expression 0x16
#define DW_OP_deref 0x06
#define DW_OP_const1u 0x08
#define DW_OP_dup 0x12
#define DW_OP_over 0x14
#define DW_OP_swap 0x16
#define DW_OP_minus 0x1c
#define DW_OP_mul 0x1e
#define DW_OP_plus 0x22
#define DW_OP_plus_uconst 0x23
#define DW_OP_ne 0x2e
#define DW_OP_deref_size 0x94

.macro begin name, slots=0
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, @function
\name:
    .cfi_startproc
    .if \slots
    discount_pushes \slots
    .endif
    _CET_ENDBR
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

.macro return
    .cfi_remember_state
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_restore_state
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* An event's sled pushes up to `slots` registers, and the compiler gives no frame rules for that.
 * Each has a pop after the call, and each unused slot a nop. So the rule here counts them, and
 * gives the caller the stack pointer that its own rules expect. */
.macro discount_pushes slots
    .cfi_escape DW_CFA_val_expression, DWARF_RSP, 6 + 12 * \slots
    .cfi_escape DW_OP_dup, DW_OP_const1u, 8, DW_OP_minus, DW_OP_deref, DW_OP_swap
    .set .Lslot, 0
    .rept \slots /* with the return address and the sum so far on the stack */
    .cfi_escape DW_OP_over, DW_OP_plus_uconst, .Lslot, DW_OP_deref_size, 1
    .cfi_escape DW_OP_const1u, NOP, DW_OP_ne, DW_OP_const1u, 8, DW_OP_mul, DW_OP_plus
    .set .Lslot, .Lslot + 1
    .endr
.endm

/* Builds a struct saved_registers, and calls action(frame, id, kind, stack). An exit jumps here. */
.macro trampoline name, action, kind, keeps_flags=0, slots=0
    begin \name, \slots
    .if \keeps_flags
    pushf
    .else
    push %rax
    .endif
    .irp register, rax, rcx, r8, r9, r10, r11, rdx, rsi, rdi
    push %\register
    .endr
    mov %rsp, %rdi
    mov %r10d, %esi
    mov $(\kind), %edx
    .if \kind == SLED_EXIT
    lea 8(%rbp), %rcx
    .else
    lea 16(%rbp), %rcx
    .endif
    and $-16, %rsp
    call \action
    lea -80(%rbp), %rsp
    .irp register, rdi, rsi, rdx, r11, r10, r9, r8, rcx, rax
    pop %\register
    .endr
    .if \keeps_flags
    popf
    .endif
    return
    end \name
.endm

    .text
    trampoline xray_entry_trampoline, xray_on_entry, SLED_ENTRY
    trampoline xray_logged_entry_trampoline, xray_on_logged_entry, SLED_LOGGED_ENTRY
    trampoline xray_exit_trampoline, xray_on_exit, SLED_EXIT
    trampoline xray_tail_trampoline, xray_on_exit, SLED_TAIL, 1
    trampoline xray_event_trampoline, xray_on_event, SLED_EVENT, 1, 2
    trampoline xray_typed_event_trampoline, xray_on_event, SLED_TYPED_EVENT, 1, 3

/* The compiler's event sleds call these. */
    .globl __xray_CustomEvent, __xray_TypedEvent
    .set __xray_CustomEvent, xray_event_trampoline
    .set __xray_TypedEvent, xray_typed_event_trampoline

/* xray_call_out(first, second, third, function, kind)
 *
 * xsave and xrstor take ten times as long as moving sixteen registers, so they serve only where
 * more is live: at events, for a result on the x87 stack, and for 512-bit values. */
    begin xray_call_out
    mov %rdx, %r10
    mov %rcx, %r11
    cmp $SLED_EVENT, %r8d
    jae .Leverything
    cmp $SLED_EXIT, %r8d
    jne 1f
    fnstsw %ax
    test $X87_TOP, %ax
    jnz .Leverything
1:  testb $STATE_ZMM, xray_state_mask(%rip)
    jz 2f
    mov xray_xcr_in_use(%rip), %ecx
    xgetbv
    test $STATE_ZMM, %al
    jnz .Leverything
    mov %r10, %rdx
2:  sub $(17 * 32), %rsp
    and $-32, %rsp
    testb $STATE_YMM, xray_state_mask(%rip)
    jz .Lwithout_avx

    EACH_VECTOR
    vmovaps %ymm\n, \n * 32(%rsp)
    .endr
    EACH_VECTOR
    vorps %ymm\n, %ymm0, %ymm0
    .endr
    vextractf128 $1, %ymm0, %xmm0
    vptest %xmm0, %xmm0
    vzeroupper
    jnz .Lwide
    /* Loading whole registers would mark their upper halves as used, which slows SSE code. */
    call *%r11
    vzeroupper
    EACH_VECTOR
    vmovaps \n * 32(%rsp), %xmm\n
    .endr
    return

.Lwide:
    call *%r11
    vzeroupper
    EACH_VECTOR
    vmovaps \n * 32(%rsp), %ymm\n
    .endr
    return

.Lwithout_avx:
    EACH_VECTOR
    movaps %xmm\n, \n * 16(%rsp)
    .endr
    call *%r11
    EACH_VECTOR
    movaps \n * 16(%rsp), %xmm\n
    .endr
    return

.Leverything:
    sub xray_state_bytes(%rip), %rsp
    and $-64, %rsp
    mov xray_state_mask(%rip), %eax
    test %eax, %eax
    jz .Lwithout_xsave
    xor %edx, %edx
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    mov %rdx, XSAVE_HEADER + \offset(%rsp)
    .endr
    xsave64 (%rsp)
    emms /* the callee may count on an empty x87 stack */
    mov %r10, %rdx
    call *%r11
    mov xray_state_mask(%rip), %eax
    xor %edx, %edx
    xrstor64 (%rsp)
    return

.Lwithout_xsave:
    fxsave64 (%rsp)
    emms
    mov %r10, %rdx
    call *%r11
    fxrstor64 (%rsp)
    return
    end xray_call_out

    .section .note.GNU-stack, "", @progbits
