/* Judges machine code by its symbols and relocations: which variables it has, and which kernels
 * reach state that pkft cannot bring back. */
#ifndef PKFT_PTXREWRITE_CUBIN_STATE_H
#define PKFT_PTXREWRITE_CUBIN_STATE_H

#include "ptxrewrite/cubin.h"
#include "ptxrewrite/variables.h"

/* Fills an empty list. Returns, by symbol, why each kernel is unrestorable or else NULL; the array
 * is in the arena, and is itself NULL without memory. */
const char **cubin_judge_state(const struct cubin *cubin, struct arena *arena,
                               variable_list *variables);

#endif
