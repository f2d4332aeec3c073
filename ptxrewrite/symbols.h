/* What is known of a symbol from its name alone, which is all that a cubin tells. */
#ifndef PKFT_PTXREWRITE_SYMBOLS_H
#define PKFT_PTXREWRITE_SYMBOLS_H

#include <stdbool.h>

/* String literals and the tables of the maths library, which nothing writes. */
bool symbol_is_compiler_constant(const char *variable);

/* External functions that write only the driver's own buffers. */
bool symbol_is_harmless_call(const char *function);

/* For an external function with state out of pkft's reach, completes "calls `name` ...". NULL for
 * any other function. */
const char *symbol_hidden_state(const char *function);

#endif
