/* Device memory that is mapped in the way the shim maps its arena. */
#ifndef PKFT_TESTS_GPU_PROBES_MAPPING_H
#define PKFT_TESTS_GPU_PROBES_MAPPING_H

#include "shim/memory/layout.h"
#include "tests/gpu/probes/rig.h"

CUdeviceptr reserve(CUdeviceptr wanted, size_t bytes);
CUmemAllocationProp arena_properties(CUdevice device);
/* Leaves the memory without access, and kept alive by its mapping alone. */
void map(CUdeviceptr address, size_t bytes, CUdevice device);
CUresult allow(CUdeviceptr address, size_t bytes, CUdevice device);
bool has_access(CUdeviceptr address, CUdevice device);

/* One granule, which its own device may use. */
CUdeviceptr new_mapping(CUdevice device);

#endif
