/* Decides how each address that a kernel keeps across a safepoint is carried into another launch.
 */
#ifndef PKFT_PTXREWRITE_RELOCATION_H
#define PKFT_PTXREWRITE_RELOCATION_H

#include "common/error.h"
#include "ptxrewrite/addresses.h"

/* Words of a variable that hold nothing but zeros and addresses from one base. */
struct slot {
    struct target span;
    uint32_t base;
};

struct relocation {
    ARRAY(struct slot) slots; /* none overlaps another; free(items) releases them */
    bool *is_tagged;          /* by register: a second register must say which base it has */
};

/* Once the safepoints' live registers are known. 0, -ENOMEM, or -ENOTSUP with a phrase whose
 * subject is the kernel. */
int relocation_plan(struct relocation *plan, struct addresses *addresses, struct error *why);

#endif
