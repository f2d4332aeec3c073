/* The copy and memset calls, and when each returns. A call returns as early as CUDA allows, except
 * that an asynchronous upload of much pageable memory waits for its stream, as CUDA also allows. */
#include "tests/simgpu/api/copy.h"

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

void copy_stage(struct work *work)
{
    struct transfer *transfer = &work->transfer;
    uint64_t width = transfer->width_bytes;
    uint8_t *staging = must_allocate(transfer_bytes(transfer));
    if (transfer->from.kind == END_HOST_VISIBLE)
        transfer->from.address =
            (uint64_t)region_byte(space_find(transfer->from.address, 1), transfer->from.address);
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

/* The pointer attribute that has a synchronous call wait for its end, whatever its kind. */
static bool insists_on_waiting(const struct transfer_end *end)
{
    const struct region *region = end->kind == END_DEVICE ? space_find(end->address, 1) : NULL;
    return region && region->syncs_copies;
}

static CUresult submit(const struct transfer *transfer, struct stream *stream, enum manner manner)
{
    if (transfer_bytes(transfer) == 0)
        return CUDA_SUCCESS;
    if (is_staged(transfer) && (manner == SYNC || transfer_bytes(transfer) > INLINE_UPLOAD_BYTES))
        TRY(stream_submit_and_wait(stream, work_new(WORK_MARK)));

    struct work *work = work_new(WORK_TRANSFER);
    work->transfer = *transfer;
    if (manner == SYNC &&
        (insists_on_waiting(&transfer->to) || insists_on_waiting(&transfer->from)))
        return stream_submit_and_wait(stream, work);
    if (is_staged(transfer))
        copy_stage(work);
    else if (waits_for_end(transfer, manner))
        return stream_submit_and_wait(stream, work);
    stream_submit(stream, work);
    return CUDA_SUCCESS;
}

static void order_streams(struct stream *earlier, struct stream *later)
{
    struct work *mark = work_new(WORK_MARK), *wait = work_new(WORK_MARK);
    stream_submit(earlier, mark);
    work_follow(wait, mark);
    stream_submit(later, wait);
}

/* The legacy stream of the other device that this end is on; or NULL. */
static struct stream *far_stream(const struct transfer_end *end, const struct stream *stream)
{
    if (end->kind != END_DEVICE || end->device == context_of(stream)->device)
        return NULL;
    const struct region *region = space_find(end->address, 1);
    struct context *owner = region ? region->owner : NULL;
    owner = owner ? owner : context_primary(end->device);
    return owner ? owner->streams.legacy : NULL;
}

/* A synchronous copy between devices is ordered with the work of both, by whichever call. */
static CUresult submit_on_both_devices(const struct transfer *transfer, struct stream *stream)
{
    struct stream *far = far_stream(&transfer->from, stream) ?: far_stream(&transfer->to, stream);
    if (!far || transfer->from.kind != END_DEVICE || transfer->to.kind != END_DEVICE)
        return submit(transfer, stream, SYNC);
    order_streams(far, stream);
    TRY(submit(transfer, stream, SYNC));
    order_streams(stream, far);
    return CUDA_SUCCESS;
}

static CUresult copy_3d(const CUDA_MEMCPY3D *copy, CUstream handle, enum manner manner)
{
    struct stream *stream;
    struct transfer transfer;
    TRY(find_stream(handle, manner, &stream));
    TRY(describe_copy(copy, &transfer));
    if (manner == SYNC)
        return submit_on_both_devices(&transfer, stream);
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
                           .srcArray = copy->srcArray,
                           .srcPitch = copy->srcPitch,
                           .dstXInBytes = copy->dstXInBytes,
                           .dstY = copy->dstY,
                           .dstMemoryType = copy->dstMemoryType,
                           .dstHost = copy->dstHost,
                           .dstDevice = copy->dstDevice,
                           .dstArray = copy->dstArray,
                           .dstPitch = copy->dstPitch,
                           .WidthInBytes = copy->WidthInBytes,
                           .Height = copy->Height,
                           .Depth = 1};
    return copy_3d(&layer, stream, manner);
}

struct pointer {
    CUmemorytype type;
    uint64_t address;
    CUarray array;
    size_t offset;
};

#define ON_HOST(at) ((struct pointer){.type = CU_MEMORYTYPE_HOST, .address = (uint64_t)(at)})
#define ON_DEVICE(at) ((struct pointer){.type = CU_MEMORYTYPE_DEVICE, .address = (at)})
#define ANYWHERE(at) ((struct pointer){.type = CU_MEMORYTYPE_UNIFIED, .address = (at)})
#define IN_ARRAY(array, offset) ((struct pointer){CU_MEMORYTYPE_ARRAY, 0, array, offset})

static CUresult copy_1d(struct pointer to, struct pointer from, size_t bytes, CUstream stream,
                        enum manner manner)
{
    CUDA_MEMCPY2D row = {.srcMemoryType = from.type,
                         .srcHost = (const void *)from.address,
                         .srcDevice = from.address,
                         .srcArray = from.array,
                         .srcXInBytes = from.offset,
                         .dstMemoryType = to.type,
                         .dstHost = (void *)to.address,
                         .dstDevice = to.address,
                         .dstArray = to.array,
                         .dstXInBytes = to.offset,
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

CUresult api_upload_to_array(CUarray to, size_t offset, const void *from, size_t bytes)
{
    return copy_1d(IN_ARRAY(to, offset), ON_HOST(from), bytes, NULL, SYNC);
}

CUresult api_upload_to_array_async(CUarray to, size_t offset, const void *from, size_t bytes,
                                   CUstream stream)
{
    return copy_1d(IN_ARRAY(to, offset), ON_HOST(from), bytes, stream, ASYNC);
}

CUresult api_download_from_array(void *to, CUarray from, size_t offset, size_t bytes)
{
    return copy_1d(ON_HOST(to), IN_ARRAY(from, offset), bytes, NULL, SYNC);
}

CUresult api_download_from_array_async(void *to, CUarray from, size_t offset, size_t bytes,
                                       CUstream stream)
{
    return copy_1d(ON_HOST(to), IN_ARRAY(from, offset), bytes, stream, ASYNC);
}

CUresult api_copy_to_array(CUarray to, size_t offset, CUdeviceptr from, size_t bytes)
{
    return copy_1d(IN_ARRAY(to, offset), ON_DEVICE(from), bytes, NULL, SYNC);
}

CUresult api_copy_from_array(CUdeviceptr to, CUarray from, size_t offset, size_t bytes)
{
    return copy_1d(ON_DEVICE(to), IN_ARRAY(from, offset), bytes, NULL, SYNC);
}

CUresult api_copy_between_arrays(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                                 size_t bytes)
{
    return copy_1d(IN_ARRAY(to, to_offset), IN_ARRAY(from, from_offset), bytes, NULL, SYNC);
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

/* The synchronous form takes its place in the legacy streams of both contexts too. */
static CUresult copy_peer(const CUDA_MEMCPY3D_PEER *given, CUstream handle, enum manner manner)
{
    struct context *from, *to;
    struct stream *stream;
    CUDA_MEMCPY3D copy;
    _Static_assert(sizeof copy == sizeof *given, "the contexts are in reserved fields");
    TRY(valid_if(given));
    TRY(context_find(given->srcContext, &from));
    TRY(context_find(given->dstContext, &to));
    memcpy(&copy, given, sizeof copy);
    copy.reserved0 = copy.reserved1 = NULL;
    if (manner == ASYNC)
        return copy_3d(&copy, handle, ASYNC);

    TRY(find_stream(handle, SYNC, &stream));
    order_streams(from->streams.legacy, stream);
    order_streams(to->streams.legacy, stream);
    TRY(copy_3d(&copy, handle, SYNC));
    order_streams(stream, from->streams.legacy);
    order_streams(stream, to->streams.legacy);
    return CUDA_SUCCESS;
}

static CUDA_MEMCPY3D_PEER peer_row(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                                   CUcontext from_context, size_t bytes)
{
    return (CUDA_MEMCPY3D_PEER){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = from,
                                .srcContext = from_context,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = to,
                                .dstContext = to_context,
                                .WidthInBytes = bytes,
                                .Height = 1,
                                .Depth = 1};
}

CUresult api_copy_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                       CUcontext from_context, size_t bytes)
{
    CUDA_MEMCPY3D_PEER row = peer_row(to, to_context, from, from_context, bytes);
    return copy_peer(&row, NULL, SYNC);
}

CUresult api_copy_peer_async(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                             CUcontext from_context, size_t bytes, CUstream stream)
{
    CUDA_MEMCPY3D_PEER row = peer_row(to, to_context, from, from_context, bytes);
    return copy_peer(&row, stream, ASYNC);
}

CUresult api_copy_peer_3d(const CUDA_MEMCPY3D_PEER *copy)
{
    return copy_peer(copy, NULL, SYNC);
}

CUresult api_copy_peer_3d_async(const CUDA_MEMCPY3D_PEER *copy, CUstream stream)
{
    return copy_peer(copy, stream, ASYNC);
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
