#include "agent/blocks.h"
#include "agent/x86_64/probe.h"

        .intel_syntax noprefix
        .globl machine_call, machine_record, machine_syscall, machine_syscalls, machine_next_event
        .globl machine_payload, machine_last_payload, machine_block_log, machine_call_entry, machine_jump

        .text
machine_call:
        push rbx
        push rbp
        push r12
        push r13
        mov r12, rsi
        mov r13, rdi
        .set at, 0
        .irp register, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11
        mov \register, [r12 + at]
        .set at, at + 8
        .endr
        push qword ptr [r12 + at]
        popfq
        call r13
        pushfq
        pop qword ptr [r12 + at]
        push 0
        popfq
        .set at, 0
        .irp register, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11
        mov [r12 + at], \register
        .set at, at + 8
        .endr
        pop r13
        pop r12
        pop rbp
        pop rbx
        ret

/* Above the two saved registers lie the return address, the site and the red zone. */
machine_record:
        push rax
        push rcx
        mov rax, [rip + machine_next_event]
        mov rcx, [rsp + 24]
        mov [rax], rcx
        lea rcx, [rsp + 32 + RED_ZONE]
        mov [rax + 8], rcx
        lea rax, [rax + 16]
        mov [rip + machine_next_event], rax
        pop rcx
        pop rax
        ret

machine_jump:
        push rax
        mov eax, [rsp + 8]
        mov [rsp + 20], eax
        mov byte ptr [rsp + 23], 0xff
        pop rax
        jmp machine_record

machine_call_entry:
        push rax
        mov rax, [rsp + 16]
        lea rax, [4 * rax]
        mov [rsp + 16], rax
        pop rax
        jmp machine_record

machine_block_log:
        push rax
        push rcx
        mov rax, [rip + machine_next_event]
        mov ecx, [rsp + 24]
        mov [rax], ecx
        mov ecx, dword ptr gs:[CHANNEL_ORIGIN]
        mov [rax + 4], ecx
        mov rcx, qword ptr gs:[CHANNEL_BLOCK_LOG]
        mov [rax + 8], rcx
        mov dword ptr gs:[CHANNEL_ORIGIN], 0
        mov qword ptr gs:[CHANNEL_BLOCK_LOG], BLOCK_LOG_EMPTY
        lea rax, [rax + 16]
        mov [rip + machine_next_event], rax
        pop rcx
        pop rax
        ret

machine_syscall:
        mov r11, [rip + machine_syscalls]
        lea r11, [r11 + 1]
        mov [rip + machine_syscalls], r11
        jmp rcx

machine_payload:
        push rax
        mov rax, [rsp + 16]
        mov [rip + machine_last_payload], rax
        mov [rip + machine_last_payload + 8], rdi
        mov [rip + machine_last_payload + 16], rsi
        mov [rip + machine_last_payload + 24], rdx
        mov rax, [rip + machine_last_payload + 32]
        lea rax, [rax + 1]
        mov [rip + machine_last_payload + 32], rax
        pop rax
        ret

        .bss
        .balign 8
machine_last_payload:
        .zero 40
machine_syscalls:
        .zero 8
machine_next_event:
        .zero 8

        .section .note.GNU-stack, "", @progbits
