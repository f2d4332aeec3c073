/* Embeds the puppet's PTX as a C string. */
	.section .rodata
	.globl kernels_ptx
kernels_ptx:
	.incbin "tests/e2e/regions/kernels.ptx"
	.byte 0

	.section .note.GNU-stack, "", @progbits
