/* The driver describes one mapping at a time, so a range may take several questions. */
#include "shim/regions/placement.h"

#include <errno.h>
#include <inttypes.h>

#include "common/util.h"

int placement_find(uint64_t address, struct placement *placement, struct error *error)
{
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_CONTEXT,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    *placement = (struct placement){0};
    void *values[] = {&type, &placement->context, &placement->device};
    if (driver.cuPointerGetAttributes(COUNT_OF(names), names, values, address) != CUDA_SUCCESS ||
        type != CU_MEMORYTYPE_DEVICE)
        return error_set(error, -EINVAL, "%#" PRIx64 " is not in device memory", address);
    return 0;
}

struct range placement_allocation_at(uint64_t address)
{
    CUdeviceptr start = 0;
    size_t bytes = 0;
    if (driver.cuMemGetAddressRange_v2(&start, &bytes, address) != CUDA_SUCCESS)
        return (struct range){0, 0};
    return (struct range){start, start + bytes};
}

int placement_check_range(struct range range, struct error *error)
{
    for (uint64_t address = range.start, end; address < range.end; address = end) {
        end = placement_allocation_at(address).end;
        if (end <= address)
            return error_set(error, -EINVAL,
                             "only %" PRIu64 " of the %" PRIu64 " bytes at %#" PRIx64
                             " are allocated",
                             address - range.start, range.end - range.start, range.start);
    }
    return 0;
}
