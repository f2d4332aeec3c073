/* Turns PTX text into a syntax tree. It checks the grammar and resolves names; whether an opcode
 * exists or its types agree is for the tree's user to judge. Safe to call from several threads. */
#ifndef PKFT_PTXREWRITE_PARSER_H
#define PKFT_PTXREWRITE_PARSER_H

#include "common/error.h"
#include "ptxrewrite/syntax.h"

enum {
    PTX_MAX_TEXT_BYTES = 1 << 30,
    PTX_MAX_NESTING = 256,             /* of scopes, and of brackets within an operand */
    PTX_MAX_MODIFIERS = 32,            /* of one opcode */
    PTX_MAX_REGISTERS = 1 << 24,       /* in one function */
    PTX_MAX_PARAMETER_BYTES = 1 << 20, /* of one kernel, with padding */
};

/* The text ends after `length` bytes or at a NUL, and need not outlive the call. Returns 0,
 * -ENOMEM, or -EBADMSG with an error that reads "line 3, column 7: expected ...". */
int ptx_parse(const char *text, size_t length, struct ptx_module **module, struct error *error);

/* The same, but a statement in a function that cannot be read, and that plainly ends at a
 * semicolon, becomes an instruction with a `problem`. Such a function cannot be printed. */
int ptx_parse_leniently(const char *text, size_t length, struct ptx_module **module,
                        struct error *error);

/* Accepts NULL. */
void ptx_module_release(struct ptx_module *module);

#endif
