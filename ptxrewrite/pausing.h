/* The last pass over a flattened kernel: it adds the safepoints' checks, the pause and the way back
 * in, as common/pause.h describes them. */
#ifndef PKFT_PTXREWRITE_PAUSING_H
#define PKFT_PTXREWRITE_PAUSING_H

#include "common/pause.h"
#include "ptxrewrite/relocation.h"

/* The kernel may have gained card marks since its flow was built. 0 or -ENOMEM. */
int pausing_add(struct ptx_module *module, struct ptx_function *kernel, struct addresses *addresses,
                const struct relocation *plan, struct pause_layout *layout);

#endif
