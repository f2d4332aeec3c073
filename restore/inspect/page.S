/* Embeds page.html as a C string. */
    .section .rodata
    .globl page_html
page_html:
    .incbin "restore/inspect/page.html"
    .byte 0

    .section .note.GNU-stack, "", @progbits
