/* What the memory calls share. */
#ifndef PKFT_SIMGPU_API_MEMORY_H
#define PKFT_SIMGPU_API_MEMORY_H

#include "tests/simgpu/api/context.h"

#include "tests/simgpu/memory/space.h"

/* The region of a unified pointer, which may be a host address of registered memory, or NULL.
 * Gives the pointer's device address too. */
struct region *pointer_find(uint64_t pointer, uint64_t *address);
/* Waits for the owning context to drain, as each kind of free may on hardware. */
CUresult region_free(struct region *region);
CUmemAccess_flags region_access(const struct region *region, CUdevice device);
/* The reservation that holds this address, or NULL. */
const struct range *reservation_find(uint64_t address);

#endif
