# A whole 32-bit program, which needs no 32-bit C library: exit(0).
    .globl _start
_start:
    mov $1, %eax
    xor %ebx, %ebx
    int $0x80
