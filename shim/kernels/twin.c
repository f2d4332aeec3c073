/* A twin is the same PTX with card marks, in a module of its own that shares the original's
 * variables. */
#include "shim/kernels/twin.h"

#include <stdlib.h>
#include <string.h>

#include "common/util.h"

static const CUfunction_attribute inherited[] = {
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
    CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
};

int twin_attribute(CUfunction function, CUfunction_attribute attribute)
{
    int value = 0;
    driver.cuFuncGetAttribute(&value, attribute, function);
    return value;
}

static int bind_variables(const struct module *module, CUmodule twin, struct error *error)
{
    CUdeviceptr table;
    size_t count = module->manifest.variables.count;
    if (!count ||
        driver.cuModuleGetGlobal_v2(&table, NULL, twin, TWIN_VARIABLE_TABLE) != CUDA_SUCCESS)
        return 0;

    CUdeviceptr *addresses = calloc(count, sizeof *addresses);
    int status = addresses ? 0 : error_no_memory(error);
    for (size_t i = 0; addresses && i < count && status == 0; i++) {
        const struct manifest_variable *variable = &module->manifest.variables.items[i];
        if (variable->is_used)
            status = DRIVER(error, cuModuleGetGlobal_v2, &addresses[i], NULL, module->handle,
                            variable->name);
    }
    /* A small copy may return before the device has it, and the twin may run in any stream. */
    status = status ?: DRIVER(error, cuMemcpyHtoD_v2, table, addresses, count * sizeof *addresses)
                    ?: DRIVER(error, cuStreamSynchronize, CU_STREAM_LEGACY);
    free(addresses);
    return status;
}

int twin_load_text(const struct module *module, const char *text, CUmodule *twin,
                   struct error *error)
{
    struct image *image = module->image;
    int status = DRIVER(error, cuModuleLoadDataEx, twin, text, image->option_count,
                        image->option_names, image->option_values);
    if (status == 0 && (status = bind_variables(module, *twin, error)) < 0)
        driver.cuModuleUnload(*twin);
    if (status < 0)
        *twin = NULL;
    return status;
}

static void load_module(struct module *module)
{
    struct error error;
    int status = twin_load_text(module, module->manifest.twin, &module->twin, &error);
    if (status < 0) {
        error_set(&error, status, "its twin did not load: %s", error.text);
        module->twin_failure = strdup(error.text);
    }
}

static const char *find_twin(struct kernel *kernel, CUfunction *twin)
{
    struct module *module = kernel->module;
    if (!module->manifest.twin)
        return "PKFT_TRACK is scan";
    if (!module->twin && !module->twin_failure)
        load_module(module);
    if (!module->twin ||
        driver.cuModuleGetFunction(twin, module->twin, kernel->name) != CUDA_SUCCESS)
        return module->twin_failure ?: "its twin did not load";

    /* Loaded lazily, or with a larger stack, its launch would wait for running kernels. */
    driver.cuFuncLoad(*twin);
    if (twin_attribute(*twin, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) >
        twin_attribute(kernel->function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES))
        return "its twin needs more local memory";
    return NULL;
}

void twin_load(struct kernel *kernel)
{
    CUfunction twin = NULL;
    kernel->opaque = find_twin(kernel, &twin);
    kernel->twin = kernel->opaque ? NULL : twin;
}

void twin_unload(struct module *module)
{
    if (!module->twin)
        return;
    driver_enter(module->context);
    driver.cuModuleUnload(module->twin);
    while (module->resumable_twins.count)
        driver.cuModuleUnload(module->resumable_twins.items[--module->resumable_twins.count]);
    driver_leave();
    free(module->resumable_twins.items);
    memset(&module->resumable_twins, 0, sizeof module->resumable_twins);
    module->twin = NULL;
}

bool twin_inherit(const struct modules *modules, const struct kernel *kernel, CUfunction twin)
{
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        int value = twin_attribute(kernel->function, inherited[i]);
        if (value != twin_attribute(twin, inherited[i]) &&
            driver.cuFuncSetAttribute(twin, inherited[i], value) != CUDA_SUCCESS)
            return false;
    }
    /* What is set for the function overrides what is set for the kernel. */
    uintptr_t config =
        (uintptr_t)(map_get(&modules->cache_configs, (uintptr_t)kernel->function)
                        ?: map_get(&modules->cache_configs, (uintptr_t)kernel->alias));
    return !config || driver.cuFuncSetCacheConfig(twin, (CUfunc_cache)(config - 1)) == CUDA_SUCCESS;
}

uint64_t twin_resident_blocks(CUfunction function, unsigned threads, unsigned shared_bytes)
{
    int blocks = 0, multiprocessors = 0;
    CUdevice device = 0;
    if (threads > (unsigned)twin_attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK))
        return 0;
    driver.cuCtxGetDevice(&device);
    driver.cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, (int)threads,
                                                       shared_bytes);
    return (uint64_t)blocks * (uint64_t)multiprocessors;
}

/* A twin may use more registers. Its block must still fit, and a grid that was all resident at once
 * must still be, since its blocks may wait for each other. A launch that would fail must fail. */
static bool fits(struct kernel *kernel, const struct geometry *geometry)
{
    unsigned threads = geometry->block[0] * geometry->block[1] * geometry->block[2];
    struct residency *known = &kernel->residency;
    if (known->threads != threads || known->shared_bytes != geometry->shared_bytes) {
        driver_enter(kernel->module->context);
        *known = (struct residency){
            threads, geometry->shared_bytes,
            twin_resident_blocks(kernel->function, threads, geometry->shared_bytes),
            twin_resident_blocks(kernel->twin, threads, geometry->shared_bytes)};
        driver_leave();
    }

    uint64_t blocks = (uint64_t)geometry->grid[0] * geometry->grid[1] * geometry->grid[2];
    return known->twin && known->original && (blocks <= known->twin) == (blocks <= known->original);
}

CUfunction twin_for_launch(struct modules *modules, struct kernel *kernel,
                           const struct geometry *geometry)
{
    if (!kernel->twin)
        return NULL;
    if (kernel->attributes_seen != modules->attribute_changes) {
        if (!twin_inherit(modules, kernel, kernel->twin))
            return NULL;
        kernel->attributes_seen = modules->attribute_changes;
        kernel->residency = (struct residency){0};
    }
    return fits(kernel, geometry) ? kernel->twin : NULL;
}
