/* Wrappers for the calls that submit many copies or stream operations at once. */
#include <stdlib.h>

#include "shim/api/copying.h"

static struct call batch_on(CUstream stream)
{
    struct call call = call_on(&copy_call, stream);
    call.copies.is_asynchronous = true;
    return call;
}

static void add(struct call *call, struct step step)
{
    call->copies.is_incomplete |= ARRAY_PUSH(&call->copies.batch, step) < 0;
}

static struct call linear_batch(CUstream stream, const CUdeviceptr *to, const CUdeviceptr *from,
                                const size_t *sizes, size_t count)
{
    struct call call = batch_on(stream);
    for (size_t i = 0; to && from && sizes && i < count; i++)
        add(&call, step_of_copy(copy_linear(at_address(to[i]), at_address(from[i]), sizes[i])));
    return call;
}

/* Between pointers an element is a byte, and a length of 0 means tightly packed. */
static struct place place_of(const CUmemcpy3DOperand *operand, CUextent3D box)
{
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_POINTER)
        return (struct place){.kind = PLACE_ARRAY};
    struct place place = at_address(operand->op.ptr.ptr);
    place.pitch = operand->op.ptr.rowLength ?: box.width;
    place.slice_pitch = place.pitch * (operand->op.ptr.layerHeight ?: box.height);
    return place;
}

static struct call box_batch(CUstream stream, const CUDA_MEMCPY3D_BATCH_OP *boxes, size_t count)
{
    struct call call = batch_on(stream);
    for (size_t i = 0; boxes && i < count; i++) {
        CUextent3D box = boxes[i].extent;
        add(&call,
            step_of_copy((struct copy){place_of(&boxes[i].dst, box), place_of(&boxes[i].src, box),
                                       box.width, box.height, box.depth}));
    }
    return call;
}

CUresult wrap_copy_batch_v1(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *attribute_starts,
                            size_t attribute_count, size_t *failed, CUstream stream)
{
    struct call call = linear_batch(stream, to, from, sizes, count);
    CUresult result = FORWARD(&call, wrap_copy_batch_v1, to, from, sizes, count, attributes,
                              attribute_starts, attribute_count, failed, stream);
    free(call.copies.batch.items);
    return result;
}

CUresult wrap_copy_3d_batch_v1(size_t count, CUDA_MEMCPY3D_BATCH_OP *boxes, size_t *failed,
                               unsigned long long flags, CUstream stream)
{
    struct call call = box_batch(stream, boxes, count);
    CUresult result = FORWARD(&call, wrap_copy_3d_batch_v1, count, boxes, failed, flags, stream);
    free(call.copies.batch.items);
    return result;
}

CUresult wrap_copy_batch(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                         CUmemcpyAttributes *attributes, size_t *attribute_starts,
                         size_t attribute_count, CUstream stream)
{
    struct call call = linear_batch(stream, to, from, sizes, count);
    CUresult result = FORWARD(&call, wrap_copy_batch, to, from, sizes, count, attributes,
                              attribute_starts, attribute_count, stream);
    free(call.copies.batch.items);
    return result;
}

CUresult wrap_copy_3d_batch(size_t count, CUDA_MEMCPY3D_BATCH_OP *boxes, unsigned long long flags,
                            CUstream stream)
{
    struct call call = box_batch(stream, boxes, count);
    CUresult result = FORWARD(&call, wrap_copy_3d_batch, count, boxes, flags, stream);
    free(call.copies.batch.items);
    return result;
}

CUresult wrap_operation_batch(CUstream stream, unsigned count, CUstreamBatchMemOpParams *operations,
                              unsigned flags)
{
    struct call call = batch_on(stream);
    for (unsigned i = 0; operations && i < count; i++)
        add(&call, step_from_memory_operation(&operations[i]));
    CUresult result = FORWARD(&call, wrap_operation_batch, stream, count, operations, flags);
    free(call.copies.batch.items);
    return result;
}
