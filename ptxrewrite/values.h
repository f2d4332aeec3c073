/* What is known of a register or a word in memory: which of the addresses that differ between
 * launches, the bases, it is made from, and into which shared or local variable it points. */
#ifndef PKFT_PTXREWRITE_VALUES_H
#define PKFT_PTXREWRITE_VALUES_H

#include "ptxrewrite/syntax.h"

enum base_number {
    BASE_SHARED_WINDOW,
    BASE_LOCAL_WINDOW,
    BASE_PARAMETER_WINDOW,
    BASE_WORKSPACE, /* of grid.sync() */
    /* No value is one of these plus a number. */
    BASE_WORKSPACE_HIGH,
    BASE_WORKSPACE_LOW,
    BASE_PLACE, /* %smid and its kin */
    BASE_CLOCK,
    BASE_SURPLUS, /* a variable for which no number is left */
    /* Then the kernel's arguments and variables. */
    BASE_FIRST_NAMED,
    BASE_LIMIT = 64
};

#define BASE_BIT(number) (UINT64_C(1) << (number))

/* A place in a variable of shared, local or parameter memory. */
struct target {
    const struct ptx_variable *variable; /* NULL if none */
    bool is_any;                         /* it may be another variable too: */
    uint64_t candidates;                 /* a bit for each, by its number modulo 64 */
    bool is_exact;                       /* at `offset`; otherwise anywhere from `start` to `end` */
    int64_t offset, start, end;
};

/* It is each of the things that it may be. All false means that nothing has reached it yet. */
struct value {
    uint64_t bases;  /* one of them plus a number, */
    bool is_mangled; /* or some other function of them */
    bool is_number, is_zero;
    bool is_loaded; /* it came from global memory, so it may be an address that moves, */
    bool is_kept;   /* and a safepoint may have been passed since */
    struct target target;
};

static inline bool value_is_known(const struct value *value)
{
    return value->bases || value->is_number || value->is_zero;
}

/* Only the running kernel can tell what to add to it. */
static inline bool value_is_ambiguous(const struct value *value)
{
    return value->bases && (value->is_number || (value->bases & (value->bases - 1)));
}

/* Adds what `other` may be; gives whether that was news. */
bool value_join(struct value *value, const struct value *other);

/* `sum` gains `other`, whose `constant` is given if it is one. */
void target_add(struct target *sum, const struct target *other, const int64_t *constant);
/* The bytes that an access of this size may touch. */
struct target target_span(struct target target, uint32_t bytes);
bool target_overlaps(const struct target *a, const struct target *b);

#endif
