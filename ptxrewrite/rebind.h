/* The pass that makes a twin use the original module's variables. Their addresses come from a table
 * that is filled after loading, and all of constant memory is read as global memory. */
#ifndef PKFT_PTXREWRITE_REBIND_H
#define PKFT_PTXREWRITE_REBIND_H

#include "ptxrewrite/variables.h"

/* Sets *obstacle to the first instruction of the function that the pass cannot convert safely, or
 * to NULL. 0 or -ENOMEM. */
int rebind_find_obstacle(const struct ptx_function *function,
                         const struct ptx_instruction **obstacle);

/* The module has only functions without obstacles, and all of their LISTED variables are in the
 * list. 0 or -ENOMEM. */
int rebind_variables(struct ptx_module *module, const variable_list *list);

#endif
