# A function made of `push %es`, which 64-bit mode lacks.
    .type undecodable, @function
undecodable:
    .fill 16, 1, 0x06
    .size undecodable, . - undecodable

    .section .note.GNU-stack, "", @progbits
