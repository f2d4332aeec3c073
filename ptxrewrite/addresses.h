/* Follows the addresses that differ between launches through a flattened kernel's registers and its
 * shared and local memory, so that each can be saved as a distance from its base.
 *
 * Offsets within shared, local and parameter memory are not among them: the driver's compiler fixes
 * those, and a resume checks that it has done so in the same way. */
#ifndef PKFT_PTXREWRITE_ADDRESSES_H
#define PKFT_PTXREWRITE_ADDRESSES_H

#include "common/array.h"
#include "ptxrewrite/flow.h"
#include "ptxrewrite/values.h"

struct base {
    /* Of a named base: a parameter or the table of variables, with the word's offset in it; or a
     * variable whose own address it is. */
    const struct ptx_variable *variable;
    int64_t offset;
    uint64_t fixed_bits; /* in which it must be the same at a resume; with all, it is a number */
};

/* A store to shared or local memory. */
struct store {
    struct target span;
    bool may_be_shared, may_be_local;
    struct value value;
};

struct addresses {
    struct flow *flow;
    struct base bases[BASE_LIMIT];
    uint32_t base_count;
    struct value *values; /* by register */
    ARRAY(struct store) stores;
    ARRAY(const struct ptx_variable *) variables; /* shared and local, that the kernel names */
    const struct ptx_variable *dynamic_shared;    /* which stands for all of its kind, or NULL */
    /* It follows a pointer that it read from global memory before a safepoint. */
    bool keeps_loaded_pointer;

    /* Of one round. */
    bool is_settling;            /* what nothing has reached counts as a number */
    uint64_t suspects, pointers; /* bases that are computed with, and that are followed */
    uint64_t escaped; /* bases stored in global memory; in the end, those that forbid a resume */
    bool follows_loaded_pointer;
};

/* Fills `values`, `stores` and `variables`. It may run again when more is known. */
void addresses_follow(struct addresses *addresses);
/* Makes numbers of the arguments among these bases, so that a resume needs the same ones. Gives
 * whether there were any. */
bool addresses_fix_arguments(struct addresses *addresses, uint64_t bases);
bool addresses_stores_overlap(const struct store *a, const struct store *b);
void addresses_release(struct addresses *addresses);

/* An operand's value; and that of the `nth` register which a node writes. */
struct value addresses_of_operand(struct addresses *addresses, const struct ptx_operand *operand);
struct value addresses_of_result(struct addresses *addresses, uint32_t node, uint32_t nth);

static inline bool base_is_argument(const struct base *base)
{
    return base->variable && base->variable->space == PTX_SPACE_PARAM;
}

/* The one operand from which an instruction's result takes its base, unless it is a `selp`. */
const struct ptx_operand *addresses_carrier(struct addresses *addresses, uint32_t node);

#endif
