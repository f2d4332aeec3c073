/* Libraries and their kernels, which belong to no context. A library becomes a module of a context
 * when that context first needs it. */
#include "tests/simgpu/api/module.h"

#include <stdlib.h>
#include <string.h>

#include "ptxrewrite/image.h"
#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/api/jit.h"
#include "tests/simgpu/base/report.h"

struct kernel {
    CUkernel handle;
    struct library *library;
    struct function on_device[MAX_DEVICES];
};

/* A module, which goes with its context. */
struct instance {
    CUmodule handle;
    uint64_t id;
};

struct library {
    CUlibrary handle;
    const void *image; /* the program's own, if it promised to preserve it */
    size_t image_bytes;
    void *copy;
    ARRAY(struct instance) instances;
    /* From the first need on */
    struct buffer ptx;
    struct interp_module *outline; /* never linked or run */
    const struct interp_module_info *info;
    struct kernel *kernels;
    struct region **variables; /* the managed ones */
};

static struct module *module_of(struct instance instance)
{
    return handle_id(instance.handle) == instance.id ? handle_find(instance.handle, HANDLE_MODULE)
                                                     : NULL;
}

static void destroy(void *object)
{
    struct library *library = object;
    for (size_t i = 0; i < library->instances.count; i++)
        if (module_of(library->instances.items[i]))
            handle_destroy(library->instances.items[i].handle);
    for (size_t i = 0; library->info && i < library->info->kernel_count; i++)
        handle_destroy(library->kernels[i].handle);
    for (size_t i = 0; library->info && i < library->info->variable_count; i++)
        if (library->variables[i])
            space_remove(library->variables[i]);
    interp_module_free(library->outline);
    buffer_release(&library->ptx);
    free(library->instances.items);
    free(library->kernels);
    free(library->variables);
    free(library->copy);
    free(library);
}

static void create_kernels(struct library *library)
{
    const struct interp_module_info *info = library->info = interp_module_info(library->outline);
    library->variables = must_allocate(info->variable_count * sizeof(struct region *));
    library->kernels = must_allocate(info->kernel_count * sizeof *library->kernels);
    for (size_t i = 0; i < info->kernel_count; i++) {
        struct kernel *kernel = &library->kernels[i];
        kernel->handle = handle_new(HANDLE_KERNEL, kernel, NULL, NULL);
        kernel->library = library;
        for (size_t device = 0; device < MAX_DEVICES; device++)
            kernel->on_device[device] =
                (struct function){.info = info, .kernel = &info->kernels[i]};
    }
}

static CUresult read_image(struct library *library, struct error *error)
{
    if (library->info)
        return CUDA_SUCCESS;
    CUresult result =
        module_extract_ptx(library->image, library->image_bytes, &library->ptx, error);
    if (result == CUDA_SUCCESS)
        result = module_decode(&library->ptx, &library->outline, error);
    if (result == CUDA_SUCCESS) {
        create_kernels(library);
        return CUDA_SUCCESS;
    }
    report("cannot load a library: %s", error->text);
    interp_module_free(library->outline);
    library->outline = NULL;
    buffer_release(&library->ptx);
    return result;
}

static CUresult find_library(CUlibrary handle, struct library **library)
{
    struct error error;
    *library = handle_find(handle, HANDLE_LIBRARY);
    return *library ? read_image(*library, &error) : CUDA_ERROR_INVALID_HANDLE;
}

static struct module *find_instance(const struct library *library, const struct context *context)
{
    for (size_t i = 0; i < library->instances.count; i++) {
        struct module *module = module_of(library->instances.items[i]);
        if (module && module->context == context)
            return module;
    }
    return NULL;
}

static CUresult add_instance(struct library *library, struct context *context,
                             struct module **module)
{
    struct error error;
    TRY(module_create(context, &library->ptx, library->variables, module, &error));
    for (size_t i = 0; i < library->info->kernel_count; i++)
        (*module)->functions[i].inherited = &library->kernels[i].on_device[context->device];
    must(ARRAY_PUSH(&library->instances,
                    (struct instance){(*module)->handle, handle_id((*module)->handle)}));
    return CUDA_SUCCESS;
}

static CUresult load_into(CUlibrary handle, struct context *context, struct module **module)
{
    struct library *library;
    TRY(find_library(handle, &library));
    if (!context)
        TRY(context_find(NULL, &context));
    if (!find_instance(library, context))
        TRY(stream_set_drain(&context->streams));
    /* Another thread may have loaded or unloaded it during the wait. */
    TRY(find_library(handle, &library));
    *module = find_instance(library, context);
    return *module ? CUDA_SUCCESS : add_instance(library, context, module);
}

CUresult function_resolve(CUfunction handle, struct context *context, struct function **function)
{
    const struct kernel *kernel = handle_find(handle, HANDLE_KERNEL);
    if (!kernel)
        return function_find(handle, function);
    size_t index = (size_t)(kernel - kernel->library->kernels);
    struct module *module;
    TRY(load_into(kernel->library->handle, context, &module));
    *function = &module->functions[index];
    return CUDA_SUCCESS;
}

/* PTX text is compiled at once. What is wrong inside a fatbin or cubin shows only at first need. */
static CUresult begin_loading(struct library *library, struct error *error)
{
    struct image image = {0};
    int opened = image_open(&image, library->image, library->image_bytes, error);
    bool is_text = opened == 0 && image.parts.count == 1 && image.parts.items[0].architecture == 0;
    image_release(&image);
    if (opened < 0)
        return CUDA_ERROR_INVALID_IMAGE;
    if (is_text || settings.eager_loading)
        TRY(read_image(library, error));

    struct context *context;
    struct module *module;
    if (settings.eager_loading && context_find(NULL, &context) == CUDA_SUCCESS)
        return load_into(library->handle, context, &module);
    return CUDA_SUCCESS;
}

static CUresult create(CUlibrary *handle, const void *image, size_t length, bool is_preserved,
                       const struct jit_logs *logs)
{
    struct library *library = must_allocate(sizeof *library);
    library->copy = is_preserved ? NULL : must_copy(image, length);
    library->image = is_preserved ? image : library->copy;
    library->image_bytes = length;
    library->handle = handle_new(HANDLE_LIBRARY, library, NULL, destroy);

    struct error error = {""};
    CUresult result = begin_loading(library, &error);
    if (result == CUDA_SUCCESS)
        *handle = library->handle;
    else
        handle_destroy(library->handle);
    return jit_conclude(logs, result, error.text);
}

static CUresult read_options(unsigned count, const CUlibraryOption *names, void **values,
                             bool *is_preserved)
{
    *is_preserved = false;
    TRY(valid_if(count == 0 || (names && values)));
    for (unsigned i = 0; i < count; i++) {
        TRY(valid_if(names[i] < CU_LIBRARY_NUM_OPTIONS));
        *is_preserved |= names[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values[i];
    }
    return CUDA_SUCCESS;
}

CUresult api_library_load(CUlibrary *handle, const void *image, CUjit_option *jit_names,
                          void **jit_values, unsigned jit_count, CUlibraryOption *names,
                          void **values, unsigned count)
{
    struct jit_logs logs;
    bool is_preserved;
    TRY(valid_if(handle && image));
    TRY(jit_read_options(jit_count, jit_names, jit_values, &logs));
    TRY(read_options(count, names, values, &is_preserved));
    size_t length;
    image = image_locate(image, &length);
    return create(handle, image, length, is_preserved, &logs);
}

CUresult api_library_load_file(CUlibrary *handle, const char *path, CUjit_option *jit_names,
                               void **jit_values, unsigned jit_count, CUlibraryOption *names,
                               void **values, unsigned count)
{
    struct jit_logs logs;
    bool is_preserved;
    TRY(jit_read_options(jit_count, jit_names, jit_values, &logs));
    TRY(read_options(count, names, values, &is_preserved));
    TRY(valid_if(handle && path && !is_preserved));
    struct buffer file = {0};
    CUresult result = buffer_read_file(&file, path) < 0
                          ? CUDA_ERROR_FILE_NOT_FOUND
                          : create(handle, file.bytes, file.length, false, &logs);
    buffer_release(&file);
    return result;
}

static struct context *find_busy_context(const struct library *library)
{
    for (size_t i = 0; i < library->instances.count; i++) {
        const struct module *module = module_of(library->instances.items[i]);
        if (module && module->context->streams.channel.pending_count > 0)
            return module->context;
    }
    return NULL;
}

CUresult api_library_unload(CUlibrary handle)
{
    for (const struct library *library; (library = handle_find(handle, HANDLE_LIBRARY));) {
        struct context *busy = find_busy_context(library);
        if (!busy) {
            handle_destroy(handle);
            return CUDA_SUCCESS;
        }
        TRY(stream_set_drain(&busy->streams));
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult api_library_kernel(CUkernel *kernel, CUlibrary handle, const char *name)
{
    struct library *library;
    TRY(find_library(handle, &library));
    TRY(valid_if(name));
    for (size_t i = 0; i < library->info->kernel_count; i++)
        if (strcmp(library->info->kernels[i].name, name) == 0)
            return ANSWER(kernel, library->kernels[i].handle);
    return CUDA_ERROR_NOT_FOUND;
}

CUresult api_library_kernel_count(unsigned *count, CUlibrary handle)
{
    struct library *library;
    TRY(find_library(handle, &library));
    return ANSWER(count, (unsigned)library->info->kernel_count);
}

CUresult api_library_kernels(CUkernel *kernels, unsigned capacity, CUlibrary handle)
{
    struct library *library;
    TRY(find_library(handle, &library));
    TRY(valid_if(kernels));
    for (size_t i = 0; i < capacity && i < library->info->kernel_count; i++)
        kernels[i] = library->kernels[i].handle;
    return CUDA_SUCCESS;
}

CUresult api_library_module(CUmodule *answer, CUlibrary handle)
{
    struct module *module;
    TRY(load_into(handle, NULL, &module));
    return ANSWER(answer, module->handle);
}

CUresult api_library_variable(CUdeviceptr *address, size_t *bytes, CUlibrary handle,
                              const char *name)
{
    struct module *module;
    TRY(load_into(handle, NULL, &module));
    return api_module_variable(address, bytes, module->handle, name);
}

CUresult api_library_managed(CUdeviceptr *address, size_t *bytes, CUlibrary handle,
                             const char *name)
{
    CUdeviceptr found;
    TRY(api_library_variable(&found, NULL, handle, name));
    if (space_find(found, 1)->kind != REGION_MANAGED)
        return CUDA_ERROR_NOT_FOUND;
    return api_library_variable(address, bytes, handle, name);
}

static CUresult find_kernel(CUkernel handle, CUdevice device, struct function **function)
{
    struct kernel *kernel = handle_find(handle, HANDLE_KERNEL);
    if (!kernel)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(device_check(device));
    *function = &kernel->on_device[device];
    return CUDA_SUCCESS;
}

CUresult api_kernel_function(CUfunction *answer, CUkernel handle)
{
    struct function *function;
    TRY(find_kernel(handle, 0, &function));
    TRY(function_resolve((CUfunction)handle, NULL, &function));
    return ANSWER(answer, function->handle);
}

CUresult api_kernel_library(CUlibrary *library, CUkernel handle)
{
    const struct kernel *kernel = handle_find(handle, HANDLE_KERNEL);
    return kernel ? ANSWER(library, kernel->library->handle) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult api_kernel_name(const char **name, CUkernel handle)
{
    struct function *function;
    TRY(find_kernel(handle, 0, &function));
    return ANSWER(name, function->kernel->name);
}

CUresult api_kernel_parameter(CUkernel handle, size_t index, size_t *offset, size_t *bytes)
{
    struct function *function;
    TRY(find_kernel(handle, 0, &function));
    return function_parameter(function, index, offset, bytes);
}

CUresult api_kernel_get_attribute(int *value, CUfunction_attribute attribute, CUkernel handle,
                                  CUdevice device)
{
    struct function *function;
    TRY(find_kernel(handle, device, &function));
    return function_get_attribute(function, attribute, value);
}

CUresult api_kernel_set_attribute(CUfunction_attribute attribute, int value, CUkernel handle,
                                  CUdevice device)
{
    struct function *function;
    TRY(find_kernel(handle, device, &function));
    return function_set_attribute(function, attribute, value);
}

CUresult api_kernel_set_cache(CUkernel handle, CUfunc_cache cache, CUdevice device)
{
    struct function *function;
    TRY(find_kernel(handle, device, &function));
    return function_set_cache(function, cache);
}
