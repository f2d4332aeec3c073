/* Device memory at an address of pkft's choosing, through the driver's virtual memory calls. */
#ifndef PKFT_SHIM_MEMORY_MAPPING_H
#define PKFT_SHIM_MEMORY_MAPPING_H

#include <stdint.h>

#include "shim/driver/driver.h"

/* The driver takes the address as a hint; any other is refused here with -ENOTSUP. */
int mapping_reserve(uint64_t address, uint64_t bytes, struct error *error);

/* Backs reserved granules with memory of `device`, which alone gets access. */
int mapping_create(uint64_t address, uint64_t bytes, CUdevice device, struct error *error);
int mapping_set_access(uint64_t address, uint64_t bytes, CUdevice device, CUmemAccess_flags access,
                       struct error *error);

/* A file descriptor for the memory mapped at `address`, and its mapping in another process. */
int mapping_export(uint64_t address, int *fd, struct error *error);
int mapping_import(int fd, uint64_t bytes, CUdevice device, uint64_t *address);

/* The driver does not wait for kernels that still use the memory; the caller must have. */
void mapping_destroy(uint64_t address, uint64_t bytes);

#endif
