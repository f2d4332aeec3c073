/* Writes random kernels for run_twins, drawing on random(). Every write leaves each 64-bit word at
 * 0 or 1, and none undoes another, so the order of lanes cannot matter. */
#ifndef PKFT_TESTS_PTXREWRITE_GENERATOR_H
#define PKFT_TESTS_PTXREWRITE_GENERATOR_H

#include "common/buffer.h"

/* Appends all of a module but its header. Its kernels' names end with their numbers. */
void generate_module(struct buffer *out, int first_number, int kernel_count);

#endif
