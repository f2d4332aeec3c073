/* Batches of waits for, and writes of, values in memory. */
#ifndef PKFT_SIMGPU_VALUES_H
#define PKFT_SIMGPU_VALUES_H

#include "tests/simgpu/api/context.h"

CUresult values_check(const CUstreamBatchMemOpParams *operations, unsigned count, unsigned flags);
/* For one operation of a batch that has been checked. */
struct work *value_make_work(const CUstreamBatchMemOpParams *operation, CUdevice device);

#endif
