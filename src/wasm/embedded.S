        .macro embed symbol, file
        .globl \symbol
\symbol:
        .incbin "\file"
        .byte 0
        .endm

        .section .rodata
        embed js_fluoro, fluoro.mjs
        embed js_types, fluoro.d.mts
        embed js_probes, probes.mjs
        embed js_trace, trace.mjs
        embed js_writer, writer.mjs
        embed js_xxh3, xxh3.mjs
        embed js_pace, pace.mjs
        embed js_run, run.mjs

        .section .note.GNU-stack, "", @progbits
