/* Functions: their attributes and occupancy, and what must happen before one can be launched. */
#include "tests/simgpu/api/module.h"

#include "common/util.h"
#include "tests/simgpu/api/handles.h"

CUresult function_find(CUfunction handle, struct function **function)
{
    *function = handle_find(handle, HANDLE_FUNCTION);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult function_load(struct function *function)
{
    struct context *context = function->module->context;
    size_t *stack_bytes = &context->limits[CU_LIMIT_STACK_SIZE];
    if (function->is_loaded && function->kernel->local_bytes <= *stack_bytes)
        return CUDA_SUCCESS;
    TRY(stream_set_drain(&context->streams));
    function->is_loaded = true;
    *stack_bytes = max_u64(*stack_bytes, function->kernel->local_bytes);
    return CUDA_SUCCESS;
}

CUresult function_prepare_launch(struct function *function)
{
    struct context *context = function->module->context;
    TRY(function_load(function));
    CUfunc_cache wanted =
        function->preferred_cache ? function->preferred_cache : context->preferred_cache;
    if (wanted == CU_FUNC_CACHE_PREFER_NONE || wanted == context->cache_in_use)
        return CUDA_SUCCESS;
    TRY(stream_set_drain(&context->streams));
    context->cache_in_use = wanted;
    return CUDA_SUCCESS;
}

static int constant_bytes(const struct interp_module_info *info)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < info->variable_count; i++)
        bytes += info->variables[i].is_const ? info->variables[i].bytes : 0;
    return (int)bytes;
}

static int attribute_value(const struct function *function, CUfunction_attribute attribute)
{
    const struct interp_kernel *kernel = function->kernel;
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return (int)occupancy_max_threads(kernel);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
        return (int)kernel->static_shared_bytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
        return constant_bytes(function->module->info);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        return (int)kernel->local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return (int)occupancy_registers(kernel);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        return (int)function->module->info->target_sm;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return (int)settings.capability;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return function->max_dynamic_shared_bytes;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return function->carveout;
    default:
        return 0;
    }
}

CUresult api_function_get_attribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    struct function *function;
    TRY(function_find(handle, &function));
    TRY(valid_if(attribute < CU_FUNC_ATTRIBUTE_MAX));
    return ANSWER(value, attribute_value(function, attribute));
}

CUresult api_function_set_attribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    struct function *function;
    TRY(function_find(handle, &function));
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        int room = BLOCK_OPT_IN_SHARED_BYTES - (int)function->kernel->static_shared_bytes;
        TRY(valid_if(value >= 0 && value <= room));
        function->max_dynamic_shared_bytes = value;
        return CUDA_SUCCESS;
    }
    TRY(valid_if(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT &&
                 value >= CU_SHAREDMEM_CARVEOUT_DEFAULT &&
                 value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED));
    function->carveout = value;
    return CUDA_SUCCESS;
}

CUresult api_function_set_cache(CUfunction handle, CUfunc_cache cache)
{
    struct function *function;
    TRY(function_find(handle, &function));
    TRY(valid_if(cache <= CU_FUNC_CACHE_PREFER_EQUAL));
    function->preferred_cache = cache;
    return CUDA_SUCCESS;
}

CUresult api_function_parameter(CUfunction handle, size_t index, size_t *offset, size_t *bytes)
{
    struct function *function;
    TRY(function_find(handle, &function));
    TRY(valid_if(index < function->kernel->parameter_count));
    if (bytes)
        *bytes = function->kernel->parameters[index].bytes;
    return ANSWER(offset, function->kernel->parameters[index].offset);
}

CUresult api_function_name(const char **name, CUfunction handle)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return ANSWER(name, function->kernel->name);
}

CUresult api_function_module(CUmodule *module, CUfunction handle)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return ANSWER(module, function->module->handle);
}

CUresult api_function_is_loaded(CUfunctionLoadingState *state, CUfunction handle)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return ANSWER(state, function->is_loaded ? CU_FUNCTION_LOADING_STATE_LOADED
                                             : CU_FUNCTION_LOADING_STATE_UNLOADED);
}

CUresult api_function_load(CUfunction handle)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return function_load(function);
}

static int blocks_per_sm(const struct function *function, unsigned threads, size_t shared_bytes)
{
    if (threads > occupancy_max_threads(function->kernel) ||
        shared_bytes > (size_t)function->max_dynamic_shared_bytes)
        return 0;
    struct resources block = occupancy_of_block(function->kernel, threads, shared_bytes);
    return (int)occupancy_room(NULL, &block);
}

CUresult api_occupancy(int *blocks, CUfunction handle, int threads, size_t shared_bytes,
                       unsigned flags)
{
    struct function *function;
    TRY(function_find(handle, &function));
    TRY(valid_if(threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE));
    return ANSWER(blocks, blocks_per_sm(function, (unsigned)threads, shared_bytes));
}

CUresult api_occupancy_plain(int *blocks, CUfunction handle, int threads, size_t shared_bytes)
{
    return api_occupancy(blocks, handle, threads, shared_bytes, CU_OCCUPANCY_DEFAULT);
}

CUresult api_best_block_size(int *grid_blocks, int *block_threads, CUfunction handle,
                             CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes, int limit,
                             unsigned flags)
{
    struct function *function;
    TRY(function_find(handle, &function));
    TRY(valid_if(grid_blocks && block_threads && limit >= 0 &&
                 flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE));
    *grid_blocks = *block_threads = 0;
    int threads = limit > 0 && limit < BLOCK_THREADS ? limit : BLOCK_THREADS;
    for (; threads > 0; threads = (threads - 1) / INTERP_WARP_LANES * INTERP_WARP_LANES) {
        size_t bytes = shared_bytes_for ? shared_bytes_for(threads) : shared_bytes;
        int blocks = SM_COUNT * blocks_per_sm(function, (unsigned)threads, bytes);
        if (blocks * threads > *grid_blocks * *block_threads) {
            *grid_blocks = blocks;
            *block_threads = threads;
        }
    }
    return CUDA_SUCCESS;
}

CUresult api_best_block_size_plain(int *grid_blocks, int *block_threads, CUfunction handle,
                                   CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes,
                                   int limit)
{
    return api_best_block_size(grid_blocks, block_threads, handle, shared_bytes_for, shared_bytes,
                               limit, CU_OCCUPANCY_DEFAULT);
}
