/* Embeds the PTX of pkft's own kernels as a string. */
	.section .rodata
	.globl executor_ptx
	.hidden executor_ptx
executor_ptx:
	.incbin "shim/executor/kernels.ptx"
	.byte 0

	.section .note.GNU-stack, "", @progbits
