/* Loads and unloads modules. Whatever the image, what runs is its PTX. */
#include "tests/simgpu/api/module.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/util.h"
#include "ptxrewrite/image.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/api/jit.h"
#include "tests/simgpu/base/report.h"

enum {
    NEWEST_PTX_VERSION = 90
};

/* Where a library keeps a variable that all of its modules share; NULL for any other. */
static struct region **shared_place(const struct module *module, size_t variable)
{
    bool is_shared = module->library_variables && module->info->variables[variable].is_managed;
    return is_shared ? &module->library_variables[variable] : NULL;
}

static bool is_shared_already(const struct module *module, size_t variable)
{
    struct region **place = shared_place(module, variable);
    return place && *place;
}

static void destroy(void *object)
{
    struct module *module = object;
    for (size_t i = 0; module->functions && i < module->info->kernel_count; i++)
        handle_destroy(module->functions[i].handle);
    for (size_t i = 0; module->variables && i < module->info->variable_count; i++)
        if (module->variables[i] && !is_shared_already(module, i))
            space_remove(module->variables[i]);
    if (module->code)
        interp_module_free(module->code);
    free(module->functions);
    free(module->variables);
    free(module);
}

CUresult module_decode(const struct buffer *ptx, struct interp_module **code, struct error *error)
{
    int result = interp_module_decode(ptx->bytes, ptx->length, code, error);
    if (result < 0)
        return result == -ENOTSUP ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_INVALID_PTX;
    const struct interp_module_info *info = interp_module_info(*code);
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
    for (size_t i = 0; i < count; i++) {
        if (!is_shared_already(module, i))
            interp_module_initial_value(module->code, i, space_expose(module->variables[i]));
        if (shared_place(module, i))
            *shared_place(module, i) = module->variables[i];
    }
}

static CUresult allocate_variables(struct module *module, struct error *error)
{
    CUdevice device = module->context->device;
    module->variables = must_allocate(module->info->variable_count * sizeof(struct region *));
    for (size_t i = 0; i < module->info->variable_count; i++) {
        const struct interp_variable *variable = &module->info->variables[i];
        uint64_t bytes = max_u64(variable->bytes, 1);
        if (is_shared_already(module, i))
            module->variables[i] = *shared_place(module, i);
        else if (variable->is_managed)
            module->variables[i] = space_allocate_managed(device, bytes);
        else
            module->variables[i] =
                space_allocate(REGION_VARIABLE, device, bytes, variable->alignment);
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
            .info = module->info,
            .kernel = kernel,
            .is_loaded = settings.eager_loading,
        };
    }
}

CUresult module_extract_ptx(const void *image, size_t length, struct buffer *ptx,
                            struct error *error)
{
    int result = image_extract_ptx(image, length, (uint32_t)settings.capability, ptx, error);
    if (result == -ENOENT)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    return result < 0 ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}

static CUresult build(struct module *module, const struct buffer *ptx, struct error *error)
{
    TRY(module_decode(ptx, &module->code, error));
    module->info = interp_module_info(module->code);
    TRY(allocate_variables(module, error));
    link_variables(module);
    create_functions(module);
    return CUDA_SUCCESS;
}

CUresult module_create(struct context *context, const struct buffer *ptx,
                       struct region **library_variables, struct module **created,
                       struct error *error)
{
    struct module *module = must_allocate(sizeof *module);
    module->context = context;
    module->library_variables = library_variables;
    CUresult result = build(module, ptx, error);
    if (result != CUDA_SUCCESS) {
        destroy(module);
        return result;
    }
    module->handle = handle_new(HANDLE_MODULE, module, context, destroy);
    *created = module;
    return CUDA_SUCCESS;
}

static CUresult load(CUmodule *handle, const void *image, size_t length, struct error *error)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(stream_set_drain(&context->streams));

    struct buffer ptx = {0};
    struct module *module;
    CUresult result = module_extract_ptx(image, length, &ptx, error);
    if (result == CUDA_SUCCESS)
        result = module_create(context, &ptx, NULL, &module, error);
    buffer_release(&ptx);
    if (result == CUDA_SUCCESS)
        *handle = module->handle;
    else
        report("cannot load a module: %s", error->text);
    return result;
}

CUresult api_module_load(CUmodule *handle, const void *image, unsigned option_count,
                         CUjit_option *names, void **values)
{
    struct jit_logs logs;
    TRY(valid_if(handle && image));
    TRY(jit_read_options(option_count, names, values, &logs));
    struct error error = {""};
    size_t length;
    image = image_locate(image, &length);
    return jit_conclude(&logs, load(handle, image, length, &error), error.text);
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
    if (module->library_variables)
        return CUDA_ERROR_NOT_PERMITTED;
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

CUresult api_module_function_count(unsigned *count, CUmodule handle)
{
    struct module *module;
    TRY(find_module(handle, &module));
    return ANSWER(count, (unsigned)module->info->kernel_count);
}

CUresult api_module_functions(CUfunction *functions, unsigned capacity, CUmodule handle)
{
    struct module *module;
    TRY(find_module(handle, &module));
    TRY(valid_if(functions));
    for (size_t i = 0; i < capacity && i < module->info->kernel_count; i++)
        functions[i] = module->functions[i].handle;
    return CUDA_SUCCESS;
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
