/* Builds a kernel's description from its module's manifest, or from the driver where there is none.
 */
#include "shim/kernels/kernel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "common/util.h"

struct kernel *kernel_find(const struct modules *modules, CUfunction handle, CUcontext context)
{
    return map_get(&modules->kernels, (uintptr_t)handle)
               ?: map_get(&modules->kernels, modules_alias_key((CUkernel)handle, context));
}

bool kernel_trace_origin(CUfunction handle, struct kernel_origin *origin)
{
    *origin = (struct kernel_origin){.function = handle};
    int threads;
    if (driver.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle) !=
        CUDA_SUCCESS) {
        origin->alias = (CUkernel)handle;
        if (driver.cuKernelGetFunction(&origin->function, origin->alias) != CUDA_SUCCESS ||
            driver.cuKernelGetLibrary(&origin->library, origin->alias) != CUDA_SUCCESS)
            return false;
    }
    return driver.cuFuncGetModule(&origin->module, origin->function) == CUDA_SUCCESS &&
           driver.cuFuncGetName(&origin->name, origin->function) == CUDA_SUCCESS;
}

CUlibrary kernel_find_library(const struct modules *modules, const struct kernel_origin *origin)
{
    for (size_t cursor = 0; map_next(&modules->libraries, &cursor);) {
        CUlibrary library = (CUlibrary)map_key_before(&modules->libraries, cursor);
        CUkernel kernel;
        CUfunction function;
        if (driver.cuLibraryGetKernel(&kernel, library, origin->name) == CUDA_SUCCESS &&
            driver.cuKernelGetFunction(&function, kernel) == CUDA_SUCCESS &&
            function == origin->function)
            return library;
    }
    return NULL;
}

static int parse_layout(struct layout *layout, const char *text)
{
    int status = 0;
    for (char *rest; text && status == 0; text = *rest == ',' ? rest + 1 : NULL) {
        uint64_t offset = strtoull(text, &rest, 10);
        uint64_t size = *rest ? strtoull(rest + 1, &rest, 10) : 0;
        status = ARRAY_PUSH(layout, (struct range){offset, offset + size});
    }
    return status;
}

static int ask_for_layout(struct layout *layout, CUfunction function)
{
    int status = 0;
    for (size_t offset, size;
         status == 0 &&
         driver.cuFuncGetParamInfo(function, layout->count, &offset, &size) == CUDA_SUCCESS;)
        status = ARRAY_PUSH(layout, (struct range){offset, offset + size});
    return status;
}

static bool has_used_variables(const struct module *module)
{
    for (size_t i = 0; i < module->manifest.variables.count; i++)
        if (module->manifest.variables.items[i].is_used)
            return true;
    return false;
}

static int fill(struct kernel *kernel, const char *name)
{
    struct module *module = kernel->module;
    kernel->name = strdup(name);
    kernel->id = checksum(name, strlen(name), module->code_id);
    if (!kernel->name)
        return -ENOMEM;
    /* Otherwise a replay could give one load's variables to another, and not notice. */
    if (has_used_variables(module))
        kernel->id = checksum_word(module->instance, kernel->id);

    const struct manifest_kernel *entry = manifest_find_kernel(&module->manifest, name);
    if (!entry) {
        kernel->opaque = "pkft did not see its code";
        return ask_for_layout(&kernel->parameters, kernel->function)
                   ?: ask_for_layout(&kernel->read, kernel->function);
    }
    kernel->opaque = entry->opaque;
    kernel->unrestorable = entry->unrestorable;
    kernel->resumption = &entry->resumption;
    return parse_layout(&kernel->parameters, entry->parameters)
               ?: parse_layout(&kernel->read, entry->read) ?: parse_layout(&kernel->movable, entry->resumption.movable);
}

static struct kernel *create(struct modules *modules, struct module *module,
                             const struct kernel_origin *origin)
{
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return NULL;
    *kernel = (struct kernel){.function = origin->function, .module = module};
    if (fill(kernel, origin->name) < 0 || ARRAY_PUSH(&module->kernels, kernel) < 0) {
        kernel_free(kernel);
        return NULL;
    }
    for (size_t i = 0; i < kernel->parameters.count; i++)
        kernel->argument_bytes = max_u64(kernel->argument_bytes, kernel->parameters.items[i].end);
    return map_put(&modules->kernels, (uintptr_t)origin->function, kernel) < 0 ? NULL : kernel;
}

struct kernel *kernel_describe(struct modules *modules, struct module *module,
                               const struct kernel_origin *origin)
{
    struct kernel *kernel =
        map_get(&modules->kernels, (uintptr_t)origin->function) ?: create(modules, module, origin);
    if (!kernel || !origin->alias)
        return kernel;
    kernel->alias = origin->alias;
    kernel->attributes_seen = 0;
    return map_put(&modules->kernels, modules_alias_key(origin->alias, module->context), kernel) < 0
               ? NULL
               : kernel;
}
