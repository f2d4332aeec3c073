/* Functions: their attributes, and what must happen before one can be launched. */
#include "tests/simgpu/api/module.h"

#include "common/util.h"
#include "tests/simgpu/api/handles.h"

CUresult function_find(CUfunction handle, struct function **function)
{
    *function = handle_find(handle, HANDLE_FUNCTION);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

int function_preference(const struct function *function, enum preference preference)
{
    if (function->has_set[preference])
        return function->preferences[preference];
    if (function->inherited)
        return function_preference(function->inherited, preference);
    if (preference == PREFERENCE_MAX_DYNAMIC_SHARED_BYTES)
        return BLOCK_SHARED_BYTES - (int)function->kernel->static_shared_bytes;
    return preference == PREFERENCE_CARVEOUT ? CU_SHAREDMEM_CARVEOUT_DEFAULT
                                             : CU_FUNC_CACHE_PREFER_NONE;
}

static CUresult prefer(struct function *function, enum preference preference, int value, int least,
                       int most)
{
    TRY(valid_if(value >= least && value <= most));
    function->has_set[preference] = true;
    function->preferences[preference] = value;
    return CUDA_SUCCESS;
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
    CUfunc_cache wanted = (CUfunc_cache)function_preference(function, PREFERENCE_CACHE);
    if (wanted == CU_FUNC_CACHE_PREFER_NONE)
        wanted = context->preferred_cache;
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
        return constant_bytes(function->info);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        return (int)kernel->local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return (int)min_u64(kernel->registers, occupancy_registers(kernel));
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        return (int)function->info->target_sm;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return (int)settings.capability;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return function_preference(function, PREFERENCE_MAX_DYNAMIC_SHARED_BYTES);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return function_preference(function, PREFERENCE_CARVEOUT);
    default:
        return 0;
    }
}

CUresult function_get_attribute(const struct function *function, CUfunction_attribute attribute,
                                int *value)
{
    TRY(valid_if(attribute < CU_FUNC_ATTRIBUTE_MAX));
    return ANSWER(value, attribute_value(function, attribute));
}

CUresult function_set_attribute(struct function *function, CUfunction_attribute attribute,
                                int value)
{
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return prefer(function, PREFERENCE_MAX_DYNAMIC_SHARED_BYTES, value, 0,
                      BLOCK_OPT_IN_SHARED_BYTES - (int)function->kernel->static_shared_bytes);
    TRY(valid_if(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT));
    return prefer(function, PREFERENCE_CARVEOUT, value, CU_SHAREDMEM_CARVEOUT_DEFAULT,
                  CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
}

CUresult function_set_cache(struct function *function, CUfunc_cache cache)
{
    return prefer(function, PREFERENCE_CACHE, (int)cache, 0, CU_FUNC_CACHE_PREFER_EQUAL);
}

CUresult function_parameter(const struct function *function, size_t index, size_t *offset,
                            size_t *bytes)
{
    TRY(valid_if(index < function->kernel->parameter_count));
    if (bytes)
        *bytes = function->kernel->parameters[index].bytes;
    return ANSWER(offset, function->kernel->parameters[index].offset);
}

CUresult api_function_get_attribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return function_get_attribute(function, attribute, value);
}

CUresult api_function_set_attribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return function_set_attribute(function, attribute, value);
}

CUresult api_function_set_cache(CUfunction handle, CUfunc_cache cache)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return function_set_cache(function, cache);
}

/* PyCUDA sets it before each launch, though only cuLaunch and cuLaunchGrid would use it. */
CUresult api_function_set_shape(CUfunction handle, int x, int y, int z)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return valid_if(x > 0 && y > 0 && z > 0);
}

/* The banks have one size, so the choice has no effect. */
CUresult api_function_set_banks(CUfunction handle, CUsharedconfig banks)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return valid_if(banks <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

CUresult api_function_parameter(CUfunction handle, size_t index, size_t *offset, size_t *bytes)
{
    struct function *function;
    TRY(function_find(handle, &function));
    return function_parameter(function, index, offset, bytes);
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
