        .section .rodata
        .globl web_html, web_style, web_scripts
web_html:
        .incbin "index.html"
        .byte 0
web_style:
        .incbin "style.css"
        .byte 0
/* Each module comes after those that it imports. */
web_scripts:
        .irp module, format, dom, theme, model, source, store, layout, wording, painter
        .incbin "\module\().js"
        .endr
        .irp module, scenery, sheets, timeline, minimap, guide
        .incbin "\module\().js"
        .endr
        .irp module, flame, estimate, table, histogram, code, details, panels, keys, main
        .incbin "\module\().js"
        .endr
        .byte 0

        .section .note.GNU-stack, "", @progbits
