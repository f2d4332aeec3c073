/* Embeds the probes' PTX as a C string. */
	.section .rodata
	.globl kernels_ptx
kernels_ptx:
	.incbin "tests/gpu/probes/kernels.ptx"
	.byte 0

	.section .note.GNU-stack, "", @progbits
