/* Loads and unloads modules. Whatever the image, what runs is its PTX. */
#include "tests/simgpu/api/module.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/util.h"
#include "ptxrewrite/image.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

enum {
    NEWEST_PTX_VERSION = 90
};

static void destroy(void *object)
{
    struct module *module = object;
    for (size_t i = 0; module->functions && i < module->info->kernel_count; i++)
        handle_destroy(module->functions[i].handle);
    for (size_t i = 0; module->variables && i < module->info->variable_count; i++)
        if (module->variables[i])
            space_remove(module->variables[i]);
    if (module->code)
        interp_module_free(module->code);
    free(module->functions);
    free(module->variables);
    free(module);
}

static CUresult decode(struct module *module, const struct buffer *ptx, struct error *error)
{
    int result = interp_module_decode(ptx->bytes, ptx->length, &module->code, error);
    if (result < 0) {
        module->code = NULL;
        return result == -ENOTSUP ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_INVALID_PTX;
    }
    const struct interp_module_info *info = module->info = interp_module_info(module->code);
    if (info->version > NEWEST_PTX_VERSION) {
        error_set(error, 0, "PTX version %u.%u is newer than the driver", info->version / 10,
                  info->version % 10);
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    }
    if (info->target_sm > settings.capability) {
        error_set(error, 0, "its target, sm_%u, is newer than the device", info->target_sm);
        return CUDA_ERROR_INVALID_PTX;
    }
    return CUDA_SUCCESS;
}

static void link_variables(struct module *module)
{
    size_t count = module->info->variable_count;
    uint64_t *addresses = must_allocate(count * sizeof *addresses);
    for (size_t i = 0; i < count; i++)
        addresses[i] = module->variables[i]->range.start;
    interp_module_link(module->code, addresses);
    free(addresses);
    for (size_t i = 0; i < count; i++)
        interp_module_initial_value(module->code, i, space_expose(module->variables[i]));
}

static CUresult allocate_variables(struct module *module, struct error *error)
{
    CUdevice device = module->context->device;
    module->variables = must_allocate(module->info->variable_count * sizeof(struct region *));
    for (size_t i = 0; i < module->info->variable_count; i++) {
        const struct interp_variable *variable = &module->info->variables[i];
        uint64_t bytes = max_u64(variable->bytes, 1);
        module->variables[i] = variable->is_managed ? space_allocate_managed(device, bytes)
                                                    : space_allocate(REGION_VARIABLE, device, bytes,
                                                                     variable->alignment);
        if (!module->variables[i]) {
            error_set(error, 0, "no memory for the variable %s", variable->name);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    return CUDA_SUCCESS;
}

static void create_functions(struct module *module)
{
    module->functions = must_allocate(module->info->kernel_count * sizeof *module->functions);
    for (size_t i = 0; i < module->info->kernel_count; i++) {
        const struct interp_kernel *kernel = &module->info->kernels[i];
        module->functions[i] = (struct function){
            .handle = handle_new(HANDLE_FUNCTION, &module->functions[i], NULL, NULL),
            .module = module,
            .kernel = kernel,
            .is_loaded = settings.eager_loading,
            .max_dynamic_shared_bytes = BLOCK_SHARED_BYTES - (int)kernel->static_shared_bytes,
            .carveout = CU_SHAREDMEM_CARVEOUT_DEFAULT,
        };
    }
}

static CUresult extract_ptx(const void *image, size_t length, struct buffer *ptx,
                            struct error *error)
{
    int result = image_extract_ptx(image, length, (uint32_t)settings.capability, ptx, error);
    if (result == -ENOENT)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    return result < 0 ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}

static CUresult build(struct module *module, const void *image, size_t length, struct error *error)
{
    struct buffer ptx = {0};
    CUresult result = extract_ptx(image, length, &ptx, error);
    if (result == CUDA_SUCCESS)
        result = decode(module, &ptx, error);
    buffer_release(&ptx);
    TRY(result);
    TRY(allocate_variables(module, error));
    link_variables(module);
    create_functions(module);
    return CUDA_SUCCESS;
}

static CUresult load(CUmodule *handle, const void *image, size_t length, struct error *error)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(stream_set_drain(&context->streams));

    struct module *module = must_allocate(sizeof *module);
    module->context = context;
    CUresult result = build(module, image, length, error);
    if (result != CUDA_SUCCESS) {
        report("cannot load a module: %s", error->text);
        destroy(module);
        return result;
    }
    *handle = module->handle = handle_new(HANDLE_MODULE, module, context, destroy);
    return CUDA_SUCCESS;
}

struct jit_options {
    unsigned count;
    const CUjit_option *names;
    void **values;
};

static void **find_option(const struct jit_options *options, CUjit_option name)
{
    for (unsigned i = 0; i < options->count; i++)
        if (options->names[i] == name)
            return &options->values[i];
    return NULL;
}

static void fill_log(const struct jit_options *options, CUjit_option buffer_option,
                     CUjit_option size_option, const char *text)
{
    void **buffer = find_option(options, buffer_option), **size = find_option(options, size_option);
    if (!buffer || !*buffer || !size || !(unsigned)(uintptr_t)*size)
        return;
    snprintf(*buffer, (unsigned)(uintptr_t)*size, "%s", text);
    *size = (void *)strlen(*buffer);
}

/* Of the options, only the logs mean anything to an interpreter. */
CUresult api_module_load(CUmodule *handle, const void *image, unsigned option_count,
                         CUjit_option *names, void **values)
{
    TRY(valid_if(handle && image && (option_count == 0 || (names && values))));
    struct error error = {""};
    size_t length;
    image = image_locate(image, &length);
    CUresult result = load(handle, image, length, &error);

    struct jit_options options = {option_count, names, values};
    fill_log(&options, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    fill_log(&options, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
             result == CUDA_SUCCESS ? "" : error.text);
    return result;
}

CUresult api_module_load_plain(CUmodule *handle, const void *image)
{
    return api_module_load(handle, image, 0, NULL, NULL);
}

CUresult api_module_load_file(CUmodule *handle, const char *path)
{
    TRY(valid_if(handle && path));
    struct buffer file = {0};
    struct error error;
    CUresult result = buffer_read_file(&file, path) < 0
                          ? CUDA_ERROR_FILE_NOT_FOUND
                          : load(handle, file.bytes, file.length, &error);
    buffer_release(&file);
    return result;
}

static CUresult find_module(CUmodule handle, struct module **module)
{
    *module = handle_find(handle, HANDLE_MODULE);
    return *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult api_module_unload(CUmodule handle)
{
    struct module *module;
    TRY(find_module(handle, &module));
    TRY(stream_set_drain(&module->context->streams));
    /* Another thread may have unloaded it during the wait. */
    TRY(find_module(handle, &module));
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

CUresult api_module_function(CUfunction *function, CUmodule handle, const char *name)
{
    struct module *module;
    TRY(find_module(handle, &module));
    TRY(valid_if(name));
    for (size_t i = 0; i < module->info->kernel_count; i++)
        if (strcmp(module->info->kernels[i].name, name) == 0)
            return ANSWER(function, module->functions[i].handle);
    return CUDA_ERROR_NOT_FOUND;
}

CUresult api_module_variable(CUdeviceptr *address, size_t *bytes, CUmodule handle, const char *name)
{
    struct module *module;
    TRY(find_module(handle, &module));
    TRY(valid_if(name && (address || bytes)));
    for (size_t i = 0; i < module->info->variable_count; i++) {
        if (strcmp(module->info->variables[i].name, name) != 0)
            continue;
        if (address)
            *address = module->variables[i]->range.start;
        if (bytes)
            *bytes = module->info->variables[i].bytes;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult api_module_loading_mode(CUmoduleLoadingMode *mode)
{
    return ANSWER(mode, settings.eager_loading ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING);
}
