/* Wrappers for copies of one range or one box. */
#include "shim/api/copying.h"

#define COMMON_BOX_FIELDS(box)                                                                     \
    .srcXInBytes = (box)->srcXInBytes, .srcY = (box)->srcY, .srcMemoryType = (box)->srcMemoryType, \
    .srcHost = (box)->srcHost, .srcDevice = (box)->srcDevice, .srcPitch = (box)->srcPitch,         \
    .dstXInBytes = (box)->dstXInBytes, .dstY = (box)->dstY, .dstMemoryType = (box)->dstMemoryType, \
    .dstHost = (box)->dstHost, .dstDevice = (box)->dstDevice, .dstPitch = (box)->dstPitch,         \
    .WidthInBytes = (box)->WidthInBytes, .Height = (box)->Height

static struct copy from_2d(const CUDA_MEMCPY2D *box)
{
    if (!box)
        return (struct copy){0};
    return copy_from_3d(&(CUDA_MEMCPY3D){COMMON_BOX_FIELDS(box), .Depth = 1});
}

static struct copy from_3d(const CUDA_MEMCPY3D *box)
{
    return box ? copy_from_3d(box) : (struct copy){0};
}

static struct copy from_3d_peer(const CUDA_MEMCPY3D_PEER *box)
{
    if (!box)
        return (struct copy){0};
    return copy_from_3d(&(CUDA_MEMCPY3D){COMMON_BOX_FIELDS(box), .srcZ = box->srcZ,
                                         .srcHeight = box->srcHeight, .dstZ = box->dstZ,
                                         .dstHeight = box->dstHeight, .Depth = box->Depth});
}

CUresult wrap_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    struct call call = copying(copy_linear(at_address(to), at_address(from), bytes));
    return FORWARD(&call, wrap_copy, to, from, bytes);
}

CUresult wrap_copy_async(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    struct call call = copying_on(stream, copy_linear(at_address(to), at_address(from), bytes));
    return FORWARD(&call, wrap_copy_async, to, from, bytes, stream);
}

CUresult wrap_upload(CUdeviceptr to, const void *from, size_t bytes)
{
    struct call call = copying(copy_linear(at_address(to), on_host(from), bytes));
    return FORWARD(&call, wrap_upload, to, from, bytes);
}

CUresult wrap_upload_async(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    struct call call = copying_on(stream, copy_linear(at_address(to), on_host(from), bytes));
    return FORWARD(&call, wrap_upload_async, to, from, bytes, stream);
}

CUresult wrap_download(void *to, CUdeviceptr from, size_t bytes)
{
    struct call call = copying(copy_linear(on_host(to), at_address(from), bytes));
    return FORWARD(&call, wrap_download, to, from, bytes);
}

CUresult wrap_download_async(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    struct call call = copying_on(stream, copy_linear(on_host(to), at_address(from), bytes));
    return FORWARD(&call, wrap_download_async, to, from, bytes, stream);
}

CUresult wrap_copy_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                        CUcontext from_context, size_t bytes)
{
    struct call call = copying(copy_linear(at_address(to), at_address(from), bytes));
    return FORWARD(&call, wrap_copy_peer, to, to_context, from, from_context, bytes);
}

CUresult wrap_copy_peer_async(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                              CUcontext from_context, size_t bytes, CUstream stream)
{
    struct call call = copying_on(stream, copy_linear(at_address(to), at_address(from), bytes));
    return FORWARD(&call, wrap_copy_peer_async, to, to_context, from, from_context, bytes, stream);
}

CUresult wrap_copy_2d(const CUDA_MEMCPY2D *box)
{
    struct call call = copying(from_2d(box));
    return FORWARD(&call, wrap_copy_2d, box);
}

CUresult wrap_copy_2d_async(const CUDA_MEMCPY2D *box, CUstream stream)
{
    struct call call = copying_on(stream, from_2d(box));
    return FORWARD(&call, wrap_copy_2d_async, box, stream);
}

CUresult wrap_copy_3d(const CUDA_MEMCPY3D *box)
{
    struct call call = copying(from_3d(box));
    return FORWARD(&call, wrap_copy_3d, box);
}

CUresult wrap_copy_3d_async(const CUDA_MEMCPY3D *box, CUstream stream)
{
    struct call call = copying_on(stream, from_3d(box));
    return FORWARD(&call, wrap_copy_3d_async, box, stream);
}

CUresult wrap_copy_3d_peer(const CUDA_MEMCPY3D_PEER *box)
{
    struct call call = copying(from_3d_peer(box));
    return FORWARD(&call, wrap_copy_3d_peer, box);
}

CUresult wrap_copy_3d_peer_async(const CUDA_MEMCPY3D_PEER *box, CUstream stream)
{
    struct call call = copying_on(stream, from_3d_peer(box));
    return FORWARD(&call, wrap_copy_3d_peer_async, box, stream);
}
