/* Memory pools, whose memory is allocated and freed in stream order and belongs to no context. */
#ifndef PKFT_SIMGPU_POOL_H
#define PKFT_SIMGPU_POOL_H

#include "tests/simgpu/api/memory.h"

/* Each takes a pooled region. The handle is NULL once the pool is destroyed. */
CUmemoryPool pool_handle(const struct region *region);
CUmemAccess_flags pool_access(const struct region *region, CUdevice device);
/* It does not wait: work that is queued or running faults. */
CUresult pool_free_at_once(struct region *region);

#endif
