/* A context's card table. Twins have its address built in, so it lies at a fixed one. */
#ifndef PKFT_SHIM_MEMORY_CARDS_H
#define PKFT_SHIM_MEMORY_CARDS_H

#include "shim/driver/driver.h"
#include "shim/memory/layout.h"

static inline uint64_t cards_address(unsigned context)
{
    return CARDS_START + (uint64_t)context * CARD_COUNT;
}

/* The cards are clean once `stream` has run. */
int cards_create(unsigned context, CUdevice device, CUstream stream, struct error *error);
void cards_destroy(unsigned context);

#endif
