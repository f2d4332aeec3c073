/* Embeds the PTX of each kernel as a string. */
	.section .rodata
	.irp name, solver, decoder, queue
	.globl \name\()_ptx
	.hidden \name\()_ptx
\name\()_ptx:
	.incbin "examples/persistent/\name\().ptx"
	.byte 0
	.endr

	.section .note.GNU-stack, "", @progbits
