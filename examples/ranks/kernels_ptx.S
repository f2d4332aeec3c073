/* Embeds the PTX of kernels.cu as a C string. */
    .section .rodata
    .globl kernels_ptx
kernels_ptx:
    .incbin "examples/ranks/kernels.ptx"
    .byte 0

    .section .note.GNU-stack, "", @progbits
