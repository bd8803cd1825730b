        .section .rodata
        .balign 16
        .globl agent_bytes, agent_bytes_end
agent_bytes:
        .incbin AGENT_BYTES
agent_bytes_end:

        .section .note.GNU-stack, "", @progbits
