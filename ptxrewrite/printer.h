/* Writes a syntax tree as PTX text. The same tree always gives the same text. */
#ifndef PKFT_PTXREWRITE_PRINTER_H
#define PKFT_PTXREWRITE_PRINTER_H

#include "common/buffer.h"
#include "ptxrewrite/syntax.h"

/* Each appends to `out`, and returns 0 or -ENOMEM. */
int ptx_print(const struct ptx_module *module, struct buffer *out);
/* "st.global.u32". */
int ptx_print_opcode(const struct ptx_instruction *instruction, struct buffer *out);

#endif
