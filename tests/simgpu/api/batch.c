/* Batches of copies. All are checked before any is submitted, and they run in a seeded order.
 * Unless the program asks otherwise, even a pageable source is read only when its copy executes. */
#include "tests/simgpu/api/copy.h"

#include <stdlib.h>

#include "tests/simgpu/api/array.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"

struct member {
    struct transfer transfer;
    bool is_read_during_call;
};

static size_t element_bytes(const CUmemcpy3DOperand *operand)
{
    struct array *array;
    bool is_array = operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY &&
                    array_find(operand->op.array.array, &array) == CUDA_SUCCESS;
    return is_array ? array->element_bytes : 0;
}

#define FILL_SIDE(copy, side, operand, unit)                                                       \
    do {                                                                                           \
        if ((operand)->type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {                                     \
            (copy)->side##MemoryType = CU_MEMORYTYPE_ARRAY;                                        \
            (copy)->side##Array = (operand)->op.array.array;                                       \
            (copy)->side##XInBytes = (operand)->op.array.offset.x * (unit);                        \
            (copy)->side##Y = (operand)->op.array.offset.y;                                        \
            (copy)->side##Z = (operand)->op.array.offset.z;                                        \
        } else if ((operand)->type == CU_MEMCPY_OPERAND_TYPE_POINTER) {                            \
            (copy)->side##MemoryType = CU_MEMORYTYPE_UNIFIED;                                      \
            (copy)->side##Device = (operand)->op.ptr.ptr;                                          \
            (copy)->side##Pitch = (operand)->op.ptr.rowLength * (unit) ?: (copy)->WidthInBytes;    \
            (copy)->side##Height = (operand)->op.ptr.layerHeight ?: (copy)->Height;                \
        }                                                                                          \
    } while (0)

static CUresult describe_member(const CUDA_MEMCPY3D_BATCH_OP *given, struct member *member)
{
    TRY(valid_if(given->srcAccessOrder >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM &&
                 given->srcAccessOrder <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY));
    size_t unit = element_bytes(&given->src) ?: element_bytes(&given->dst) ?: 1;
    CUDA_MEMCPY3D copy = {.WidthInBytes = given->extent.width * unit,
                          .Height = given->extent.height,
                          .Depth = given->extent.depth};
    FILL_SIDE(&copy, src, &given->src, unit);
    FILL_SIDE(&copy, dst, &given->dst, unit);
    member->is_read_during_call =
        given->srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    TRY(describe_copy(&copy, &member->transfer));
    return valid_if(transfer_bytes(&member->transfer) > 0);
}

static CUresult submit_members(struct member *members, size_t count, struct stream *stream)
{
    static struct dice dice;
    bool must_wait = false;
    while (count > 0) {
        struct member *chosen = &members[dice_throw(&dice, count)];
        struct work *work = work_new(WORK_TRANSFER);
        work->transfer = chosen->transfer;
        if (chosen->is_read_during_call && chosen->transfer.from.kind == END_DEVICE)
            must_wait = true;
        else if (chosen->is_read_during_call)
            copy_stage(work);
        stream_submit(stream, work);
        *chosen = members[--count];
    }
    return must_wait ? stream_synchronize(stream) : CUDA_SUCCESS;
}

CUresult api_copy_batch_3d_v1(size_t count, CUDA_MEMCPY3D_BATCH_OP *given, size_t *culprit,
                              unsigned long long flags, CUstream handle)
{
    struct stream *stream;
    if (culprit)
        *culprit = SIZE_MAX;
    TRY(stream_find_uncaptured(handle, &stream));
    TRY(valid_if(given && count > 0 && flags == 0 && stream != stream->set->legacy));

    struct member *members = must_allocate(count * sizeof *members);
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++) {
        result = describe_member(&given[i], &members[i]);
        if (result != CUDA_SUCCESS && culprit)
            *culprit = i;
    }
    if (result == CUDA_SUCCESS)
        result = submit_members(members, count, stream);
    free(members);
    return result;
}

CUresult api_copy_batch_3d(size_t count, CUDA_MEMCPY3D_BATCH_OP *given, unsigned long long flags,
                           CUstream stream)
{
    return api_copy_batch_3d_v1(count, given, NULL, flags, stream);
}

static CUmemcpy3DOperand pointer_operand(CUdeviceptr address)
{
    return (CUmemcpy3DOperand){.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = address};
}

/* Each set of attributes holds from its entry in `firsts` on. */
CUresult api_copy_batch_v1(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                           CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count,
                           size_t *culprit, CUstream stream)
{
    if (culprit)
        *culprit = SIZE_MAX;
    TRY(valid_if(to && from && sizes && count > 0 && attributes && firsts && attribute_count > 0 &&
                 firsts[0] == 0));
    for (size_t i = 1; i < attribute_count; i++)
        TRY(valid_if(firsts[i] > firsts[i - 1] && firsts[i] < count));

    CUDA_MEMCPY3D_BATCH_OP *rows = must_allocate(count * sizeof *rows);
    for (size_t i = 0, set = 0; i < count; i++) {
        set += set + 1 < attribute_count && firsts[set + 1] == i;
        rows[i] = (CUDA_MEMCPY3D_BATCH_OP){pointer_operand(from[i]),
                                           pointer_operand(to[i]),
                                           {sizes[i], 1, 1},
                                           attributes[set].srcAccessOrder,
                                           attributes[set].flags};
    }
    CUresult result = api_copy_batch_3d_v1(count, rows, culprit, 0, stream);
    free(rows);
    return result;
}

CUresult api_copy_batch(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                        CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count,
                        CUstream stream)
{
    return api_copy_batch_v1(to, from, sizes, count, attributes, firsts, attribute_count, NULL,
                             stream);
}
