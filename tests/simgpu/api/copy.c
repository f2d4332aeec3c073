/* The copy and memset calls, and when each returns. A call returns as early as CUDA allows, except
 * that an asynchronous upload of much pageable memory waits for its stream, as CUDA also allows. */
#include "tests/simgpu/api/describe.h"

#include <string.h>

#include "common/util.h"
#include "tests/simgpu/api/capture.h"
#include "tests/simgpu/base/report.h"

#define INLINE_UPLOAD_BYTES (64 * KIB)
#define MAX_STAGED_BYTES (16 * MIB)

enum manner {
    SYNC,
    ASYNC
};

static bool is_staged(const struct transfer *transfer)
{
    return !transfer->element_bytes && transfer->from.kind == END_PAGEABLE &&
           transfer->to.kind == END_DEVICE && transfer_bytes(transfer) <= MAX_STAGED_BYTES;
}

static bool waits_for_end(const struct transfer *transfer, enum manner manner)
{
    if (transfer->to.kind == END_PAGEABLE || transfer->from.kind == END_PAGEABLE)
        return true;
    return manner == SYNC && (transfer->to.kind != END_DEVICE || transfer->from.kind != END_DEVICE);
}

/* Afterwards the program may change its buffer. */
static void stage(struct work *work)
{
    struct transfer *transfer = &work->transfer;
    uint64_t width = transfer->width_bytes;
    uint8_t *staging = must_allocate(transfer_bytes(transfer));
    for (uint64_t row = 0; row < transfer->height * transfer->depth; row++)
        memcpy(staging + row * width, (void *)transfer_row(transfer, &transfer->from, row), width);
    transfer->from =
        (struct transfer_end){END_PAGEABLE, (uint64_t)staging, width, width * transfer->height, 0};
    work->owned = staging;
}

/* A call that may wait for the device cannot be captured. */
static CUresult find_stream(CUstream handle, enum manner manner, struct stream **stream)
{
    if (manner == ASYNC)
        return stream_find_for_work(handle, stream);
    TRY(stream_find_uncaptured(handle, stream));
    return capture_check_unsafe_call();
}

static CUresult submit(const struct transfer *transfer, struct stream *stream, enum manner manner)
{
    if (transfer_bytes(transfer) == 0)
        return CUDA_SUCCESS;
    if (is_staged(transfer) && (manner == SYNC || transfer_bytes(transfer) > INLINE_UPLOAD_BYTES))
        TRY(stream_submit_and_wait(stream, work_new(WORK_MARK)));

    struct work *work = work_new(WORK_TRANSFER);
    work->transfer = *transfer;
    if (is_staged(transfer))
        stage(work);
    else if (waits_for_end(transfer, manner))
        return stream_submit_and_wait(stream, work);
    stream_submit(stream, work);
    return CUDA_SUCCESS;
}

static CUresult copy_3d(const CUDA_MEMCPY3D *copy, CUstream handle, enum manner manner)
{
    struct stream *stream;
    struct transfer transfer;
    TRY(find_stream(handle, manner, &stream));
    TRY(describe_copy(copy, &transfer));
    if (!stream->branch || transfer_bytes(&transfer) == 0)
        return submit(&transfer, stream, manner);
    return capture_node(stream,
                        &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEMCPY,
                                             .memcpy = {.copyCtx = context_of(stream)->handle,
                                                        .copyParams = *copy}});
}

static CUresult copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream, enum manner manner)
{
    TRY(valid_if(copy));
    CUDA_MEMCPY3D layer = {.srcXInBytes = copy->srcXInBytes,
                           .srcY = copy->srcY,
                           .srcMemoryType = copy->srcMemoryType,
                           .srcHost = copy->srcHost,
                           .srcDevice = copy->srcDevice,
                           .srcPitch = copy->srcPitch,
                           .dstXInBytes = copy->dstXInBytes,
                           .dstY = copy->dstY,
                           .dstMemoryType = copy->dstMemoryType,
                           .dstHost = copy->dstHost,
                           .dstDevice = copy->dstDevice,
                           .dstPitch = copy->dstPitch,
                           .WidthInBytes = copy->WidthInBytes,
                           .Height = copy->Height,
                           .Depth = 1};
    return copy_3d(&layer, stream, manner);
}

struct pointer {
    CUmemorytype type;
    uint64_t address;
};

#define ON_HOST(address) ((struct pointer){CU_MEMORYTYPE_HOST, (uint64_t)(address)})
#define ON_DEVICE(address) ((struct pointer){CU_MEMORYTYPE_DEVICE, address})
#define ANYWHERE(address) ((struct pointer){CU_MEMORYTYPE_UNIFIED, address})

static CUresult copy_1d(struct pointer to, struct pointer from, size_t bytes, CUstream stream,
                        enum manner manner)
{
    CUDA_MEMCPY2D row = {.srcMemoryType = from.type,
                         .srcHost = (const void *)from.address,
                         .srcDevice = from.address,
                         .dstMemoryType = to.type,
                         .dstHost = (void *)to.address,
                         .dstDevice = to.address,
                         .WidthInBytes = bytes,
                         .Height = 1};
    return copy_2d(&row, stream, manner);
}

CUresult api_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return copy_1d(ANYWHERE(to), ANYWHERE(from), bytes, NULL, SYNC);
}

CUresult api_copy_async(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy_1d(ANYWHERE(to), ANYWHERE(from), bytes, stream, ASYNC);
}

CUresult api_upload(CUdeviceptr to, const void *from, size_t bytes)
{
    return copy_1d(ON_DEVICE(to), ON_HOST(from), bytes, NULL, SYNC);
}

CUresult api_upload_async(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return copy_1d(ON_DEVICE(to), ON_HOST(from), bytes, stream, ASYNC);
}

CUresult api_download(void *to, CUdeviceptr from, size_t bytes)
{
    return copy_1d(ON_HOST(to), ON_DEVICE(from), bytes, NULL, SYNC);
}

CUresult api_download_async(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy_1d(ON_HOST(to), ON_DEVICE(from), bytes, stream, ASYNC);
}

CUresult api_copy_on_device(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return copy_1d(ON_DEVICE(to), ON_DEVICE(from), bytes, NULL, SYNC);
}

CUresult api_copy_on_device_async(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy_1d(ON_DEVICE(to), ON_DEVICE(from), bytes, stream, ASYNC);
}

CUresult api_copy_2d(const CUDA_MEMCPY2D *copy)
{
    return copy_2d(copy, NULL, SYNC);
}

CUresult api_copy_2d_async(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    return copy_2d(copy, stream, ASYNC);
}

CUresult api_copy_3d(const CUDA_MEMCPY3D *copy)
{
    return copy_3d(copy, NULL, SYNC);
}

CUresult api_copy_3d_async(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    return copy_3d(copy, stream, ASYNC);
}

static CUresult set(CUDA_MEMSET_NODE_PARAMS what, CUstream handle, enum manner manner)
{
    struct stream *stream;
    struct transfer transfer;
    TRY(find_stream(handle, manner, &stream));
    TRY(describe_memset(&what, &transfer));
    if (!stream->branch || transfer_bytes(&transfer) == 0)
        return submit(&transfer, stream, manner);
    CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_MEMSET,
                              .memset.ctx = context_of(stream)->handle};
    memcpy(&node.memset, &what, sizeof what);
    return capture_node(stream, &node);
}

#define ROWS(to, pitch, value, width, height)                                                      \
    ((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof(value), width, height})

#define DEFINE_MEMSETS(bits)                                                                       \
    CUresult api_set_##bits(CUdeviceptr to, uint##bits##_t value, size_t count)                    \
    {                                                                                              \
        return set(ROWS(to, 0, value, count, 1), NULL, SYNC);                                      \
    }                                                                                              \
    CUresult api_set_##bits##_async(CUdeviceptr to, uint##bits##_t value, size_t count,            \
                                    CUstream stream)                                               \
    {                                                                                              \
        return set(ROWS(to, 0, value, count, 1), stream, ASYNC);                                   \
    }                                                                                              \
    CUresult api_set_2d_##bits(CUdeviceptr to, size_t pitch, uint##bits##_t value, size_t width,   \
                               size_t height)                                                      \
    {                                                                                              \
        return set(ROWS(to, pitch, value, width, height), NULL, SYNC);                             \
    }                                                                                              \
    CUresult api_set_2d_##bits##_async(CUdeviceptr to, size_t pitch, uint##bits##_t value,         \
                                       size_t width, size_t height, CUstream stream)               \
    {                                                                                              \
        return set(ROWS(to, pitch, value, width, height), stream, ASYNC);                          \
    }

DEFINE_MEMSETS(8)
DEFINE_MEMSETS(16)
DEFINE_MEMSETS(32)
