/* Embeds each module's PTX as a C string. */
	.section .rodata
	.irp name, kernels, variables, heap
	.globl \name\()_ptx
\name\()_ptx:
	.incbin "tests/e2e/programs/\name\().ptx"
	.byte 0
	.endr

	.section .note.GNU-stack, "", @progbits
