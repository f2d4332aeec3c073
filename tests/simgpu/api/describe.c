/* Finds out what kind of memory each end of a transfer is, and that all of it exists. */
#include "tests/simgpu/api/describe.h"

#include "tests/simgpu/api/array.h"
#include "tests/simgpu/api/memory.h"

/* Pooled memory gets its access only when its stream comes to the allocation. */
static bool will_have_access(const struct region *region, bool writes)
{
    return !region->is_freed &&
           (region->kind == REGION_POOLED || (writes ? region->writers : region->readers));
}

/* Adjacent mappings count as one piece of memory; adjacent allocations do not. */
static bool is_reachable(const struct region *region, uint64_t address, uint64_t bytes, bool writes)
{
    while (region && will_have_access(region, writes)) {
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
        return valid_if(claimed != CU_MEMORYTYPE_DEVICE && !reservation_find(end->address) &&
                        !space_find(end->address, 1));
    }
    end->kind = region_is_host_visible(region) ? END_HOST_VISIBLE : END_DEVICE;
    end->device = end->kind == END_DEVICE ? region->device : 0;
    TRY(valid_if(claimed != CU_MEMORYTYPE_HOST || end->kind == END_HOST_VISIBLE));
    return valid_if(is_reachable(region, end->address, bytes, end == &transfer->to));
}

/* One end of a copy, as the program gives it. */
struct side {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x_bytes, y, z, pitch, height;
};

#define SIDE_OF(copy, end)                                                                         \
    (struct side)                                                                                  \
    {                                                                                              \
        (copy)->end##MemoryType, (copy)->end##Host, (copy)->end##Device, (copy)->end##Array,       \
            (copy)->end##XInBytes, (copy)->end##Y, (copy)->end##Z, (copy)->end##Pitch,             \
            (copy)->end##Height                                                                    \
    }

static bool fits(size_t start, size_t count, size_t extent)
{
    return start <= extent && count <= extent - start;
}

static CUresult restate_array(const struct transfer *transfer, struct side *side)
{
    struct array *array;
    TRY(array_find(side->array, &array));
    TRY(valid_if(fits(side->x_bytes, transfer->width_bytes, array->row_bytes) &&
                 fits(side->y, transfer->height, array->height) &&
                 fits(side->z, transfer->depth, array->depth) &&
                 side->x_bytes % array->element_bytes == 0 &&
                 transfer->width_bytes % array->element_bytes == 0));
    side->type = CU_MEMORYTYPE_DEVICE;
    side->device = array->region->range.start;
    side->pitch = array->row_bytes;
    side->height = array->height;
    return CUDA_SUCCESS;
}

static CUresult describe_end(const struct transfer *transfer, struct side side,
                             struct transfer_end *end)
{
    TRY(valid_if(side.type >= CU_MEMORYTYPE_HOST && side.type <= CU_MEMORYTYPE_UNIFIED));
    if (!transfer->width_bytes || !transfer->height || !transfer->depth)
        return CUDA_SUCCESS;
    if (side.type == CU_MEMORYTYPE_ARRAY)
        TRY(restate_array(transfer, &side));
    uint64_t origin = side.type == CU_MEMORYTYPE_HOST ? (uint64_t)side.host : side.device;
    end->address = origin + (side.z * side.height + side.y) * side.pitch + side.x_bytes;
    end->pitch = side.pitch;
    end->layer_pitch = side.pitch * side.height;
    return classify(transfer, end, side.type);
}

CUresult describe_copy(const CUDA_MEMCPY3D *copy, struct transfer *transfer)
{
    TRY(valid_if(copy));
    *transfer = (struct transfer){
        .width_bytes = copy->WidthInBytes, .height = copy->Height, .depth = copy->Depth};
    TRY(describe_end(transfer, SIDE_OF(copy, src), &transfer->from));
    return describe_end(transfer, SIDE_OF(copy, dst), &transfer->to);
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
