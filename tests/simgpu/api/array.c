/* Creates arrays, and the texture and surface objects that describe them. No kernel can use those.
 */
#include "tests/simgpu/api/array.h"

#include <stdlib.h>

#include "common/util.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

CUresult array_find(CUarray handle, struct array **array)
{
    *array = handle_find(handle, HANDLE_ARRAY);
    return *array ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static void destroy_array(void *object)
{
    struct array *array = object;
    space_remove(array->region);
    free(array);
}

/* 0 for a format that is not offered. */
static size_t channel_bytes(CUarray_format format)
{
    static const uint8_t sizes[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = 1,  [CU_AD_FORMAT_UNSIGNED_INT16] = 2,
        [CU_AD_FORMAT_UNSIGNED_INT32] = 4, [CU_AD_FORMAT_SIGNED_INT8] = 1,
        [CU_AD_FORMAT_SIGNED_INT16] = 2,   [CU_AD_FORMAT_SIGNED_INT32] = 4,
        [CU_AD_FORMAT_HALF] = 2,           [CU_AD_FORMAT_FLOAT] = 4};
    return (size_t)format < COUNT_OF(sizes) ? sizes[format] : 0;
}

static CUresult check_shape(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    TRY(valid_if(shape && shape->Width > 0 &&
                 max_u64(shape->Width, max_u64(shape->Height, shape->Depth)) <= MAX_ARRAY_EXTENT));
    TRY(valid_if(shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4));
    TRY(valid_if(shape->Height > 0 || shape->Depth == 0 || shape->Flags & CUDA_ARRAY3D_LAYERED));
    return channel_bytes(shape->Format) > 0 && shape->Flags < 2 * CUDA_ARRAY3D_TEXTURE_GATHER
               ? CUDA_SUCCESS
               : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult api_array_create_3d(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    TRY(valid_if(handle));
    TRY(check_shape(shape));
    struct array array = {.shape = *shape,
                          .element_bytes = channel_bytes(shape->Format) * shape->NumChannels,
                          .height = max_u64(shape->Height, 1),
                          .depth = max_u64(shape->Depth, 1)};
    TRY(context_find(NULL, &array.context));
    array.row_bytes = shape->Width * array.element_bytes;
    array.region = space_allocate(REGION_WORKSPACE, array.context->device,
                                  array.row_bytes * array.height * array.depth, PAGE_BYTES);
    if (!array.region)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle =
        handle_new(HANDLE_ARRAY, must_copy(&array, sizeof array), array.context, destroy_array);
    return CUDA_SUCCESS;
}

CUresult api_array_create(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    TRY(valid_if(shape));
    return api_array_create_3d(handle,
                               &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0,
                                                          shape->Format, shape->NumChannels, 0});
}

CUresult api_array_shape_3d(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray handle)
{
    struct array *array;
    TRY(array_find(handle, &array));
    return ANSWER(shape, array->shape);
}

CUresult api_array_shape(CUDA_ARRAY_DESCRIPTOR *shape, CUarray handle)
{
    CUDA_ARRAY3D_DESCRIPTOR whole;
    TRY(api_array_shape_3d(&whole, handle));
    TRY(valid_if(whole.Depth == 0));
    return ANSWER(shape, ((CUDA_ARRAY_DESCRIPTOR){whole.Width, whole.Height, whole.Format,
                                                  whole.NumChannels}));
}

CUresult api_array_destroy(CUarray handle)
{
    struct array *array;
    TRY(array_find(handle, &array));
    TRY(stream_set_drain(&array->context->streams));
    /* Another thread may have destroyed it during the wait. */
    TRY(array_find(handle, &array));
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

struct view {
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling;
};

static CUresult add_view(enum handle_kind kind, const struct view *view, unsigned long long *handle)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    return ANSWER(handle, (uint64_t)handle_new(kind, must_copy(view, sizeof *view), context, free));
}

static CUresult find_view(enum handle_kind kind, unsigned long long handle,
                          const struct view **view)
{
    *view = handle_find((void *)handle, kind);
    return valid_if(*view);
}

static CUresult destroy_view(enum handle_kind kind, unsigned long long handle)
{
    TRY(valid_if(handle_find((void *)handle, kind)));
    handle_destroy((void *)handle);
    return CUDA_SUCCESS;
}

static CUresult check_resource(const CUDA_RESOURCE_DESC *resource)
{
    struct array *array;
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY)
        return array_find(resource->res.array.hArray, &array);
    TRY(valid_if(resource->resType == CU_RESOURCE_TYPE_LINEAR ||
                 resource->resType == CU_RESOURCE_TYPE_PITCH2D));
    return valid_if(space_find(resource->res.linear.devPtr, 1) &&
                    channel_bytes(resource->res.linear.format) > 0);
}

CUresult api_texture_create(CUtexObject *handle, const CUDA_RESOURCE_DESC *resource,
                            const CUDA_TEXTURE_DESC *sampling,
                            const CUDA_RESOURCE_VIEW_DESC *recast)
{
    TRY(valid_if(resource && sampling));
    TRY(recast ? CUDA_ERROR_NOT_SUPPORTED : check_resource(resource));
    return add_view(HANDLE_TEXTURE, &(struct view){*resource, *sampling}, handle);
}

CUresult api_texture_destroy(CUtexObject handle)
{
    return destroy_view(HANDLE_TEXTURE, handle);
}

CUresult api_texture_resource(CUDA_RESOURCE_DESC *resource, CUtexObject handle)
{
    const struct view *view;
    TRY(find_view(HANDLE_TEXTURE, handle, &view));
    return ANSWER(resource, view->resource);
}

CUresult api_texture_sampling(CUDA_TEXTURE_DESC *sampling, CUtexObject handle)
{
    const struct view *view;
    TRY(find_view(HANDLE_TEXTURE, handle, &view));
    return ANSWER(sampling, view->sampling);
}

CUresult api_surface_create(CUsurfObject *handle, const CUDA_RESOURCE_DESC *resource)
{
    struct array *array;
    TRY(valid_if(resource && resource->resType == CU_RESOURCE_TYPE_ARRAY));
    TRY(array_find(resource->res.array.hArray, &array));
    TRY(valid_if(array->shape.Flags & CUDA_ARRAY3D_SURFACE_LDST));
    return add_view(HANDLE_SURFACE, &(struct view){.resource = *resource}, handle);
}

CUresult api_surface_destroy(CUsurfObject handle)
{
    return destroy_view(HANDLE_SURFACE, handle);
}

CUresult api_surface_resource(CUDA_RESOURCE_DESC *resource, CUsurfObject handle)
{
    const struct view *view;
    TRY(find_view(HANDLE_SURFACE, handle, &view));
    return ANSWER(resource, view->resource);
}
