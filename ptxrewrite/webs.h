/* Gives each unrelated use of a register a register of its own, so that analyses which ignore the
 * order of instructions are not misled by code that reuses a few temporaries. */
#ifndef PKFT_PTXREWRITE_WEBS_H
#define PKFT_PTXREWRITE_WEBS_H

#include "ptxrewrite/flow.h"

/* The flow must be built again afterwards. 0 or -ENOMEM. */
int webs_split(struct ptx_module *module, struct ptx_function *kernel, struct flow *flow);

#endif
