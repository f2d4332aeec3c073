/* Finds the instructions that some threads of a grid may reach while others do not. A plain load
 * from an address that is the same for all threads is taken to give them all one value. */
#ifndef PKFT_PTXREWRITE_DIVERGENCE_H
#define PKFT_PTXREWRITE_DIVERGENCE_H

#include "ptxrewrite/flow.h"

/* For each node, the branch on which threads may part before it, or NULL. NULL without memory. */
const struct ptx_statement **divergence_find(struct flow *flow);

#endif
