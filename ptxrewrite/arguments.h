/* Which bytes of its arguments a kernel may read. The others, such as a struct's padding, may hold
 * garbage that differs between runs. */
#ifndef PKFT_PTXREWRITE_ARGUMENTS_H
#define PKFT_PTXREWRITE_ARGUMENTS_H

#include "ptxrewrite/syntax.h"

/* Sorted, and none touches the next. */
struct argument_ranges {
    uint32_t count;
    struct ptx_parameter_slot *items;
};

/* `kernel` has these slots. Where it is NULL, all of every slot counts. 0 or -ENOMEM. */
int arguments_read(const struct ptx_function *kernel, const struct ptx_parameter_slot *slots,
                   uint32_t slot_count, struct arena *arena, struct argument_ranges *ranges);

#endif
