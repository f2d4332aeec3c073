/* The exported symbols, for x86-64: one for each row of the call table that is not passed through,
 * and dlsym. They are in assembler because C cannot promise a tail jump, and dlsym must still see
 * its real caller to resolve RTLD_NEXT and RTLD_DEFAULT. */
#include <cet.h>

#include "shim/interpose/thunks.h"

	.text

/* Calls `router`, then jumps to its result with every argument register as it was. */
.macro route_through router, number
	.cfi_startproc
	sub $120, %rsp
	.cfi_adjust_cfa_offset 120
	.set slot, 0
	.irp register, rdi, rsi, rdx, rcx, r8, r9, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7
	movq %\register, slot(%rsp)
	.set slot, slot + 8
	.endr
	.ifnb \number
	mov \number, %edi
	.endif
	call \router
	.set slot, 0
	.irp register, rdi, rsi, rdx, rcx, r8, r9, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7
	movq slot(%rsp), %\register
	.set slot, slot + 8
	.endr
	add $120, %rsp
	.cfi_adjust_cfa_offset -120
	jmp *%rax
	.cfi_endproc
.endm

.macro export symbol
	.globl \symbol
	.type \symbol, @function
\symbol:
.endm

.macro thunk symbol
	.balign THUNK_BYTES
	.ifnb \symbol
	export \symbol
	.endif
	_CET_ENDBR
	mov $count, %r11d
	jmp route_call
	.set count, count + 1
.endm

route_call:
	route_through interpose_route, %r11d

	export dlsym
	_CET_ENDBR
	route_through interpose_route_dlsym

	.set count, 0
	.balign THUNK_BYTES
	.globl thunks
	.hidden thunks
thunks:
#define ROW(symbol, version) thunk
#define WRAPPED(symbol, version, policy, wrapper) thunk symbol
#define UNSUPPORTED(symbol, version, what) thunk symbol
#include "shim/driver/table.def"
	.rept SPARE_THUNKS
	thunk
	.endr

	.section .note.GNU-stack, "", @progbits
