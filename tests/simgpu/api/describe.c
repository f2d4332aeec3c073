/* Finds out what kind of memory each end of a transfer is, and that all of it exists. */
#include "tests/simgpu/api/describe.h"

#include "tests/simgpu/api/memory.h"

/* Adjacent mappings count as one piece of memory; adjacent allocations do not. */
static bool is_reachable(const struct region *region, uint64_t address, uint64_t bytes, bool writes)
{
    while (region && (writes ? region->writers : region->readers)) {
        if (range_holds(&region->range, address, bytes))
            return true;
        if (region->kind != REGION_MAPPED)
            return false;
        bytes -= range_end(&region->range) - address;
        address = range_end(&region->range);
        region = space_find(address, 1);
    }
    return false;
}

/* From the end's first byte to just past its last; false if that overflows. */
static bool measure_span(const struct transfer *transfer, const struct transfer_end *end,
                         uint64_t *bytes)
{
    uint64_t rows, layers;
    return !__builtin_mul_overflow(transfer->height - 1, end->pitch, &rows) &&
           !__builtin_mul_overflow(transfer->depth - 1, end->layer_pitch, &layers) &&
           !__builtin_add_overflow(rows, layers, bytes) &&
           !__builtin_add_overflow(*bytes, transfer->width_bytes, bytes);
}

static CUresult classify(const struct transfer *transfer, struct transfer_end *end,
                         CUmemorytype claimed)
{
    uint64_t bytes;
    TRY(valid_if(end->address && measure_span(transfer, end, &bytes)));
    TRY(valid_if(transfer->height == 1 || end->pitch >= transfer->width_bytes));
    TRY(valid_if(transfer->depth == 1 || end->layer_pitch >= end->pitch * transfer->height));

    /* The device cannot use the host's address of registered memory. */
    const struct region *region = claimed == CU_MEMORYTYPE_DEVICE
                                      ? space_find(end->address, 1)
                                      : pointer_find(end->address, &end->address);
    if (!region) {
        end->kind = END_PAGEABLE;
        return valid_if(claimed != CU_MEMORYTYPE_DEVICE && !reservation_find(end->address));
    }
    end->kind = region_is_host_visible(region) ? END_HOST_VISIBLE : END_DEVICE;
    end->device = end->kind == END_DEVICE ? region->device : 0;
    TRY(valid_if(claimed != CU_MEMORYTYPE_HOST || end->kind == END_HOST_VISIBLE));
    return valid_if(is_reachable(region, end->address, bytes, end == &transfer->to));
}

static CUresult check_type(CUmemorytype type)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return CUDA_ERROR_NOT_SUPPORTED;
    return valid_if(type >= CU_MEMORYTYPE_HOST && type <= CU_MEMORYTYPE_UNIFIED);
}

#define END_OF(copy, side)                                                                         \
    (struct transfer_end)                                                                          \
    {                                                                                              \
        .address =                                                                                 \
            ((copy)->side##MemoryType == CU_MEMORYTYPE_HOST ? (uint64_t)(copy)->side##Host         \
                                                            : (copy)->side##Device) +              \
            ((copy)->side##Z * (copy)->side##Height + (copy)->side##Y) * (copy)->side##Pitch +     \
            (copy)->side##XInBytes,                                                                \
        .pitch = (copy)->side##Pitch, .layer_pitch = (copy)->side##Pitch * (copy)->side##Height    \
    }

CUresult describe_copy(const CUDA_MEMCPY3D *copy, struct transfer *transfer)
{
    TRY(valid_if(copy));
    TRY(check_type(copy->srcMemoryType));
    TRY(check_type(copy->dstMemoryType));
    *transfer = (struct transfer){.to = END_OF(copy, dst),
                                  .from = END_OF(copy, src),
                                  .width_bytes = copy->WidthInBytes,
                                  .height = copy->Height,
                                  .depth = copy->Depth};
    if (!transfer->width_bytes || !transfer->height || !transfer->depth)
        return CUDA_SUCCESS;
    TRY(classify(transfer, &transfer->from, copy->srcMemoryType));
    return classify(transfer, &transfer->to, copy->dstMemoryType);
}

CUresult describe_memset(const CUDA_MEMSET_NODE_PARAMS *set, struct transfer *transfer)
{
    TRY(valid_if(set && (set->elementSize == 1 || set->elementSize == 2 || set->elementSize == 4)));
    TRY(valid_if(set->dst % set->elementSize == 0 && set->width <= SIZE_MAX / set->elementSize &&
                 (set->height <= 1 || set->pitch % set->elementSize == 0)));
    *transfer = (struct transfer){.to = {.address = set->dst, .pitch = set->pitch},
                                  .width_bytes = set->width * set->elementSize,
                                  .height = set->height,
                                  .depth = 1,
                                  .element_bytes = set->elementSize,
                                  .element = set->value};
    if (!transfer->width_bytes || !transfer->height)
        return CUDA_SUCCESS;
    return classify(transfer, &transfer->to, CU_MEMORYTYPE_DEVICE);
}
