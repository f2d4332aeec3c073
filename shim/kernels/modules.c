/* Adds and removes modules and libraries. */
#include "shim/kernels/modules.h"

#include <errno.h>
#include <stdlib.h>

#include "common/checksum.h"

static struct module *create(struct modules *modules, CUmodule handle, CUcontext context,
                             struct image *image)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module || map_put(&modules->modules, (uintptr_t)handle, module) < 0) {
        free(module);
        image_release(image);
        return NULL;
    }
    *module = (struct module){
        .handle = handle, .context = context, .image = image, .load = image ? image->load : 0};
    return module;
}

/* Differs for each call with one `kind`, but depends only on their count and on `seed`. */
static int next_of_kind(struct modules *modules, uint64_t kind, uint64_t seed, uint64_t *name)
{
    uintptr_t count = (uintptr_t)map_get(&modules->loads, kind | 1) + 1;
    *name = checksum_word(count, seed);
    return map_put(&modules->loads, kind | 1, (void *)count);
}

/* The length stands in for the image's id, which would mean reading images that are never used.
 * It stays out of the name, since it changes with the names of the image's source files. */
int modules_name_load(struct modules *modules, struct image *image, uint64_t thread)
{
    return next_of_kind(modules, checksum_word(image->length, thread), thread, &image->load);
}

int modules_add(struct modules *modules, CUmodule handle, CUcontext context, struct image *image)
{
    return image && create(modules, handle, context, image) ? 0 : -ENOMEM;
}

int modules_add_library(struct modules *modules, CUlibrary handle, struct image *image)
{
    if (image && map_put(&modules->libraries, (uintptr_t)handle, image) == 0)
        return 0;
    image_release(image);
    return -ENOMEM;
}

struct module *modules_adopt(struct modules *modules, CUmodule handle, CUcontext context,
                             CUlibrary library)
{
    struct module *module = map_get(&modules->modules, (uintptr_t)handle);
    if (module)
        return module;
    module = create(modules, handle, context,
                    image_retain(map_get(&modules->libraries, (uintptr_t)library)));
    if (module)
        module->library = library;
    return module;
}

struct module *modules_find(const struct modules *modules, CUmodule handle, CUlibrary library,
                            CUcontext context)
{
    if (handle)
        return map_get(&modules->modules, (uintptr_t)handle);

    struct module *module;
    for (size_t cursor = 0; (module = map_next(&modules->modules, &cursor));)
        if (library ? module->library == library : module->context == context)
            return module;
    return NULL;
}

uint64_t modules_alias_key(CUkernel alias, CUcontext context)
{
    /* Odd, and so never a CUfunction. */
    return checksum_word((uintptr_t)alias, (uintptr_t)context) | 1;
}

void kernel_free(struct kernel *kernel)
{
    free(kernel->name);
    free(kernel->parameters.items);
    free(kernel->read.items);
    free(kernel->movable.items);
    free(kernel);
}

void modules_remove(struct modules *modules, struct module *module)
{
    for (size_t i = 0; i < module->kernels.count; i++) {
        struct kernel *kernel = module->kernels.items[i];
        map_remove(&modules->kernels, (uintptr_t)kernel->function);
        map_remove(&modules->kernels, modules_alias_key(kernel->alias, module->context));
        map_remove(&modules->cache_configs, (uintptr_t)kernel->function);
        kernel_free(kernel);
    }
    map_remove(&modules->modules, (uintptr_t)module->handle);
    manifest_release(&module->manifest);
    image_release(module->image);
    free(module->kernels.items);
    free(module->twin_failure);
    free(module->resumable_twins.items);
    free(module);
}

void modules_remove_library(struct modules *modules, CUlibrary handle)
{
    image_release(map_remove(&modules->libraries, (uintptr_t)handle));
}

int modules_read(struct modules *modules, struct module *module, struct twin_target target,
                 struct error *error)
{
    if (module->is_read)
        return 0;

    int status = module->image ? rewriter_run(module->image, target, &module->manifest, error) : 0;
    if (status < 0) {
        manifest_release(&module->manifest);
        return error_set(error, status,
                         "a module cannot be read, so its variables cannot be saved: %s",
                         error->text);
    }

    module->code_id = module->manifest.identity ?: (module->image ? image_id(module->image) : 1);
    uint64_t kind = checksum_word(module->load, module->code_id);
    if (next_of_kind(modules, kind, kind, &module->instance) < 0)
        return error_no_memory(error);
    module->is_read = true;
    return 0;
}
