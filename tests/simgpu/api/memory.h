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
/* The region that starts at this address and that the program has not freed, or NULL. */
struct region *allocation_find(uint64_t address);

/* Only devices are offered. */
CUresult location_check(const CUmemLocation *location);
CUresult accesses_check(const CUmemAccessDesc *accesses, size_t count);
/* Both sets have a bit per device. */
void accesses_apply(const CUmemAccessDesc *accesses, size_t count, unsigned *readers,
                    unsigned *writers);
CUmemAccess_flags access_of(unsigned readers, unsigned writers, CUdevice device);
/* Of mapped memory. */
const CUmemAllocationProp *mapping_properties(const struct region *region);
/* The reservation that holds this address, or NULL. */
const struct range *reservation_find(uint64_t address);

#endif
