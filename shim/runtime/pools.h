/* Memory pools. The arena serves their allocations, so a pool only says where those should be. */
#ifndef PKFT_SHIM_RUNTIME_POOLS_H
#define PKFT_SHIM_RUNTIME_POOLS_H

#include "shim/driver/driver.h"

/* Whether the pool holds private memory of that GPU. NULL is the GPU's current pool. */
bool pools_serve_device(CUmemoryPool pool, CUdevice device);

#endif
