/* Shorthand for the wrappers of copies and memsets. */
#ifndef PKFT_SHIM_API_COPYING_H
#define PKFT_SHIM_API_COPYING_H

#include "shim/api/wrapper.h"

static inline struct place at_address(CUdeviceptr address)
{
    return (struct place){.kind = PLACE_UNIFIED, .address = address};
}

static inline struct place on_host(const void *address)
{
    return (struct place){.kind = PLACE_PAGEABLE, .address = (uintptr_t)address};
}

static inline struct step step_of_copy(struct copy copy)
{
    return (struct step){.kind = STEP_COPY, .copy = copy};
}

static inline struct call copying_on(CUstream stream, struct copy copy)
{
    struct call call = call_on(&copy_call, stream);
    call.copies.only = step_of_copy(copy);
    call.copies.is_asynchronous = true;
    return call;
}

static inline struct call copying(struct copy copy)
{
    struct call call = copying_on(NULL, copy);
    call.copies.is_asynchronous = false;
    return call;
}

#endif
