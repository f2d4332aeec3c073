/* Asks the driver about memory that any allocator may have given. */
#ifndef PKFT_SHIM_REGIONS_PLACEMENT_H
#define PKFT_SHIM_REGIONS_PLACEMENT_H

#include "common/ranges.h"
#include "shim/driver/driver.h"

struct placement {
    CUcontext context; /* NULL for mapped and pooled memory, which belongs to the device */
    CUdevice device;
};

/* -EINVAL unless the address is in device or managed memory. It needs no current context. */
int placement_find(uint64_t address, struct placement *placement, struct error *error);

/* -EINVAL unless all of the range is allocated or mapped. These two need a current context. */
int placement_check_range(struct range range, struct error *error);
/* Empty if nothing is allocated there. */
struct range placement_allocation_at(uint64_t address);

#endif
