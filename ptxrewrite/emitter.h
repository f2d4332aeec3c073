/* Lets a pass add registers and instructions to a function. Running out of memory is remembered,
 * so a pass checks once, at its end. */
#ifndef PKFT_PTXREWRITE_EMITTER_H
#define PKFT_PTXREWRITE_EMITTER_H

#include "ptxrewrite/syntax.h"

struct emitter {
    struct ptx_module *module;
    const char *prefix; /* with which no name in the module starts */
    struct ptx_function *function;
    struct ptx_statement **place; /* the link at which the next instruction goes */
    struct ptx_statement **declarations;
    bool failed;
};

void emitter_start(struct emitter *emitter, struct ptx_module *module);
/* Puts the place at the start of the body. */
void emitter_enter(struct emitter *emitter, struct ptx_function *function);

/* Declares a register that every scope of the function sees; its name is made from `role` and
 * `number`, a pair that must be new to the function. */
struct ptx_operand emit_register(struct emitter *emitter, enum ptx_type type, const char *role,
                                 unsigned number);

/* `spelling` is such as "st.global.u8". `guard` may be NULL. */
void emit_instruction(struct emitter *emitter, const struct ptx_operand *guard,
                      const char *spelling, const struct ptx_operand *operands, uint32_t count);

#define EMIT(emitter, guard, spelling, ...)                                                        \
    emit_instruction(emitter, guard, spelling, (const struct ptx_operand[]){__VA_ARGS__},          \
                     sizeof((const struct ptx_operand[]){__VA_ARGS__}) /                           \
                         sizeof(struct ptx_operand))

/* An instruction that is only text, without its semicolon, in which `~` stands for the prefix. No
 * later pass can read it. */
void emit_text(struct emitter *emitter, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each of these gives NULL without memory. A statement is made first and placed later, so that
 * others can refer to it meanwhile. */
void *emit_copy(struct emitter *emitter, const void *bytes, size_t length);
const char *emit_name(struct emitter *emitter, const char *role, unsigned number);
void emit_statement(struct emitter *emitter, struct ptx_statement *statement);
/* Declares a copy of the variable where every scope of the function sees it. */
struct ptx_operand emit_variable(struct emitter *emitter, struct ptx_variable variable);

/* Returns the operand that branches to it. Its name is made as a register's is. */
struct ptx_operand emit_label(struct emitter *emitter, const char *role, unsigned number);

/* [base] */
struct ptx_operand emit_address(struct emitter *emitter, struct ptx_operand base);

static inline struct ptx_operand emit_integer(int64_t value)
{
    return (struct ptx_operand){.kind = PTX_OPERAND_INTEGER, .value = value};
}

#endif
