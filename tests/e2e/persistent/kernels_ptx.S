/* Embeds the PTX of the tests' kernels as a string. */
	.section .rodata
	.globl kernels_ptx
	.hidden kernels_ptx
kernels_ptx:
	.incbin "tests/e2e/persistent/kernels.ptx"
	.byte 0

	.section .note.GNU-stack, "", @progbits
