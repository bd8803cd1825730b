/* Code and constants, then zeroed data. Linked above 4 GiB, so that the linker can't shorten a
   relative address into an absolute one. */
ENTRY(agent_header)
SECTIONS {
    . = 0x100000000;
    .text : { KEEP(*(.text.header)) *(.text .text.*) *(.rodata .rodata.*) }
    . = ALIGN(4096);
    .bss : { *(.bss.settings) *(.bss .bss.* COMMON) }
    agent_end = ALIGN(4096);
    .data : { *(.data .data.* .got) }
    /DISCARD/ : { *(.note.* .comment .eh_frame) }
}
ASSERT(SIZEOF(.data) == 0, "nothing relocates the agent, so its data must start as zeroes")
