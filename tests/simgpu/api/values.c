/* Has streams wait for and write values. A wait keeps its hardware queue, so a write that is to end
 * it must not be behind it there. */
#include "tests/simgpu/api/values.h"

#include "tests/simgpu/api/capture.h"

enum {
    MAX_BATCH = 255
};

static bool is_write(CUstreamBatchMemOpType type)
{
    return type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64;
}

/* 0 for what touches no word. */
static unsigned word_bytes(CUstreamBatchMemOpType type)
{
    if (type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_32)
        return 4;
    return type == CU_STREAM_MEM_OP_WAIT_VALUE_64 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64 ? 8
                                                                                             : 0;
}

/* Waits and writes have the same fields. */
static CUresult check(const CUstreamBatchMemOpParams *operation)
{
    if (operation->operation == CU_STREAM_MEM_OP_BARRIER)
        return CUDA_SUCCESS;
    unsigned bytes = word_bytes(operation->operation);
    if (bytes == 0 || operation->waitValue.flags & CU_STREAM_WAIT_VALUE_FLUSH)
        return CUDA_ERROR_NOT_SUPPORTED;
    unsigned most = is_write(operation->operation) ? CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER
                                                   : CU_STREAM_WAIT_VALUE_NOR;
    CUdeviceptr address = operation->waitValue.address;
    const struct region *region = space_find(address, 1);
    return valid_if(operation->waitValue.flags <= most && address % bytes == 0 && region &&
                    region->kind != REGION_MANAGED && range_holds(&region->range, address, bytes));
}

CUresult values_check(const CUstreamBatchMemOpParams *operations, unsigned count, unsigned flags)
{
    TRY(valid_if(operations && count > 0 && count <= MAX_BATCH && flags == 0));
    for (unsigned i = 0; i < count; i++)
        TRY(check(&operations[i]));
    return CUDA_SUCCESS;
}

struct work *value_make_work(const CUstreamBatchMemOpParams *operation, CUdevice device)
{
    unsigned bytes = word_bytes(operation->operation);
    if (bytes == 0)
        return work_new(WORK_MARK);
    struct work *work = work_new(WORK_MEMOP);
    work->memop = (struct memop){
        .kind = is_write(operation->operation) ? MEMOP_WRITE
                                               : (enum memop_kind)operation->waitValue.flags,
        .device = device,
        .address = operation->waitValue.address,
        .value = bytes == 4 ? operation->waitValue.value : operation->waitValue.value64,
        .bytes = bytes,
    };
    return work;
}

CUresult api_values(CUstream handle, unsigned count, CUstreamBatchMemOpParams *operations,
                    unsigned flags)
{
    struct stream *stream;
    TRY(stream_find_for_work(handle, &stream));
    TRY(values_check(operations, count, flags));
    const struct context *context = context_of(stream);
    if (stream->branch)
        return capture_node(
            stream, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
                                         .memOp = {context->handle, count, operations, flags}});
    for (unsigned i = 0; i < count; i++)
        stream_submit(stream, value_make_work(&operations[i], context->device));
    return CUDA_SUCCESS;
}

#define DEFINE_CALL(name, bits, type)                                                              \
    CUresult api_##name##_##bits(CUstream stream, CUdeviceptr address, cuuint##bits##_t value,     \
                                 unsigned flags)                                                   \
    {                                                                                              \
        CUstreamBatchMemOpParams one = {                                                           \
            .waitValue = {                                                                         \
                .operation = type##bits, .address = address, .value64 = value, .flags = flags}};   \
        return api_values(stream, 1, &one, 0);                                                     \
    }

DEFINE_CALL(wait_value, 32, CU_STREAM_MEM_OP_WAIT_VALUE_)
DEFINE_CALL(wait_value, 64, CU_STREAM_MEM_OP_WAIT_VALUE_)
DEFINE_CALL(write_value, 32, CU_STREAM_MEM_OP_WRITE_VALUE_)
DEFINE_CALL(write_value, 64, CU_STREAM_MEM_OP_WRITE_VALUE_)
