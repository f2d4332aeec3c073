/* Embeds the PTX of the function in which a twin pauses, as a string. */
	.section .rodata
	.globl paused_ptx
	.hidden paused_ptx
paused_ptx:
	.incbin "shim/kernels/paused.ptx"
	.byte 0

	.section .note.GNU-stack, "", @progbits
