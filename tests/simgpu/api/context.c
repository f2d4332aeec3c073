/* Creates and destroys contexts, and keeps each thread's stack of them. */
#include "tests/simgpu/api/context.h"

#include "common/util.h"
#include "tests/simgpu/api/capture.h"
#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/api/peer.h"
#include "tests/simgpu/base/report.h"

enum {
    MAX_STACK_DEPTH = 64
};

static ARRAY(struct context *) every_context;
static struct context *primaries[MAX_DEVICES];
static _Thread_local struct context *stack[MAX_STACK_DEPTH];
static _Thread_local size_t stack_depth;

static struct context *new_context(CUdevice device)
{
    struct context *context = must_allocate(sizeof *context);
    context->device = device;
    context->handle = handle_new(HANDLE_CONTEXT, context, NULL, NULL);
    must(ARRAY_PUSH(&every_context, context));
    return context;
}

static void activate(struct context *context)
{
    static uint64_t last_id;
    context->id = ++last_id;
    context->is_active = true;
    context->limits[CU_LIMIT_STACK_SIZE] = KIB;
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = MIB;
    context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB;
    context->limits[CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2;
    context->limits[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048;
    context->limits[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64;
    context->limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE] = 0;
    context->preferred_cache = context->cache_in_use = CU_FUNC_CACHE_PREFER_NONE;
    stream_set_open(&context->streams);
}

/* A sticky error does not stop this. Mapped memory has no owner, and survives. */
static CUresult deactivate(struct context *context)
{
    if (stream_set_drain(&context->streams) == CUDA_ERROR_DEINITIALIZED)
        return CUDA_ERROR_DEINITIALIZED;
    if (!context->is_active)
        return CUDA_SUCCESS;
    context->is_active = false;
    for (size_t i = 0; i < context->streams.streams.count; i++)
        capture_forget_stream(context->streams.streams.items[i]);
    handle_destroy_owned(context);
    space_remove_owned(context);
    peer_forget_context(context);
    map_release(&context->thread_streams, NULL);
    stream_set_close(&context->streams);
    return CUDA_SUCCESS;
}

static struct context *top_of_stack(void)
{
    return stack_depth ? stack[stack_depth - 1] : NULL;
}

CUresult context_find(CUcontext handle, struct context **context)
{
    *context = handle ? handle_find(handle, HANDLE_CONTEXT) : top_of_stack();
    if (!*context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return (*context)->is_active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult api_context_create(CUcontext *handle, unsigned flags, CUdevice device)
{
    TRY(device_check(device));
    TRY(valid_if(handle && !(flags & ~CU_CTX_FLAGS_MASK) && stack_depth < MAX_STACK_DEPTH));
    struct context *context = new_context(device);
    context->flags = flags;
    activate(context);
    *handle = context->handle;
    return api_context_push(*handle);
}

CUresult api_context_create_v3(CUcontext *handle, CUexecAffinityParam *affinities, int count,
                               unsigned flags, CUdevice device)
{
    if (affinities && count > 0)
        return CUDA_ERROR_NOT_SUPPORTED;
    return api_context_create(handle, flags, device);
}

CUresult api_context_create_v4(CUcontext *handle, CUctxCreateParams *options, unsigned flags,
                               CUdevice device)
{
    if (!options)
        return api_context_create(handle, flags, device);
    if (options->cigParams)
        return CUDA_ERROR_NOT_SUPPORTED;
    return api_context_create_v3(handle, options->execAffinityParams,
                                 options->numExecAffinityParams, flags, device);
}

CUresult api_context_destroy(CUcontext handle)
{
    TRY(valid_if(handle));
    struct context *context = handle_find(handle, HANDLE_CONTEXT);
    if (!context || context == primaries[context->device])
        return CUDA_ERROR_INVALID_CONTEXT;
    handle_destroy(handle);
    if (context == top_of_stack())
        stack_depth--;
    return deactivate(context);
}

CUresult api_context_push(CUcontext handle)
{
    TRY(valid_if(handle && stack_depth < MAX_STACK_DEPTH));
    struct context *context = handle_find(handle, HANDLE_CONTEXT);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    stack[stack_depth++] = context;
    return CUDA_SUCCESS;
}

CUresult api_context_pop(CUcontext *handle)
{
    if (stack_depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    stack_depth--;
    if (handle)
        *handle = stack[stack_depth]->handle;
    return CUDA_SUCCESS;
}

CUresult api_context_set_current(CUcontext handle)
{
    if (handle && !handle_find(handle, HANDLE_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stack_depth > 0)
        stack_depth--;
    return handle ? api_context_push(handle) : CUDA_SUCCESS;
}

CUresult api_context_get_current(CUcontext *handle)
{
    return ANSWER(handle, stack_depth ? top_of_stack()->handle : NULL);
}

CUresult api_context_device(CUdevice *device, CUcontext handle)
{
    struct context *context;
    TRY(context_find(handle, &context));
    return ANSWER(device, context->device);
}

CUresult api_context_device_v1(CUdevice *device)
{
    return api_context_device(device, NULL);
}

CUresult api_context_id(CUcontext handle, unsigned long long *id)
{
    struct context *context;
    TRY(context_find(handle, &context));
    return ANSWER(id, context->id);
}

CUresult api_context_api_version(CUcontext handle, unsigned *version)
{
    struct context *context;
    TRY(context_find(handle, &context));
    return ANSWER(version, 3020);
}

CUresult api_context_flags(unsigned *flags)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    return ANSWER(flags, context->flags);
}

CUresult api_context_set_flags(unsigned flags)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(valid_if(!(flags & ~CU_CTX_FLAGS_MASK)));
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult api_context_synchronize(CUcontext handle)
{
    struct context *context;
    TRY(context_find(handle, &context));
    TRY(capture_check_context(context));
    return stream_set_synchronize(&context->streams);
}

CUresult api_context_synchronize_v1(void)
{
    return api_context_synchronize(NULL);
}

CUresult api_context_priority_range(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

static CUresult find_limit(CUlimit limit, struct context **context)
{
    TRY(context_find(NULL, context));
    return (size_t)limit < COUNT_OF((*context)->limits) ? CUDA_SUCCESS
                                                        : CUDA_ERROR_UNSUPPORTED_LIMIT;
}

CUresult api_context_get_limit(size_t *value, CUlimit limit)
{
    struct context *context;
    TRY(find_limit(limit, &context));
    return ANSWER(value, context->limits[limit]);
}

CUresult api_context_set_limit(CUlimit limit, size_t value)
{
    struct context *context;
    TRY(find_limit(limit, &context));
    TRY(stream_set_drain(&context->streams));
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult api_context_get_cache(CUfunc_cache *cache)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    return ANSWER(cache, context->preferred_cache);
}

CUresult api_context_set_cache(CUfunc_cache cache)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(valid_if(cache <= CU_FUNC_CACHE_PREFER_EQUAL));
    context->preferred_cache = cache;
    return CUDA_SUCCESS;
}

CUresult api_context_get_banks(CUsharedconfig *banks)
{
    return ANSWER(banks, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
}

/* The banks have one size, so the choice has no effect. */
CUresult api_context_set_banks(CUsharedconfig banks)
{
    return valid_if(banks <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

/* For calls that act on what is not there: a profiler, or persisting lines of the cache. */
CUresult api_without_effect(void)
{
    return CUDA_SUCCESS;
}

CUresult api_context_attach(CUcontext *handle, unsigned flags)
{
    TRY(valid_if(handle && flags == 0));
    top_of_stack()->attach_count++;
    *handle = top_of_stack()->handle;
    return CUDA_SUCCESS;
}

CUresult api_context_detach(CUcontext handle)
{
    struct context *context = top_of_stack();
    if (!context || context->handle != handle)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!context->attach_count)
        return api_context_destroy(handle);
    context->attach_count--;
    return CUDA_SUCCESS;
}

struct context *context_primary(CUdevice device)
{
    return primaries[device] && primaries[device]->is_active ? primaries[device] : NULL;
}

static CUresult find_primary(CUdevice device, struct context **context)
{
    TRY(device_check(device));
    if (!primaries[device])
        primaries[device] = new_context(device);
    *context = primaries[device];
    return CUDA_SUCCESS;
}

CUresult api_primary_retain(CUcontext *handle, CUdevice device)
{
    struct context *context;
    TRY(find_primary(device, &context));
    TRY(ANSWER(handle, context->handle));
    context->retain_count++;
    if (!context->is_active)
        activate(context);
    return CUDA_SUCCESS;
}

CUresult api_primary_release(CUdevice device)
{
    struct context *context;
    TRY(find_primary(device, &context));
    if (context->retain_count == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    return --context->retain_count == 0 ? deactivate(context) : CUDA_SUCCESS;
}

CUresult api_primary_reset(CUdevice device)
{
    struct context *context;
    TRY(find_primary(device, &context));
    return deactivate(context);
}

CUresult api_primary_set_flags(CUdevice device, unsigned flags)
{
    struct context *context;
    TRY(find_primary(device, &context));
    TRY(valid_if(!(flags & ~CU_CTX_FLAGS_MASK)));
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult api_primary_state(CUdevice device, unsigned *flags, int *is_active)
{
    struct context *context;
    TRY(find_primary(device, &context));
    TRY(ANSWER(flags, context->flags));
    return ANSWER(is_active, context->is_active);
}
