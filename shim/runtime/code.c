/* The calls that load, link, configure and unload code. The driver always gets the program's own
 * image, and the program the driver's own handle. */
#include "shim/runtime/code.h"

#include <errno.h>

#include "common/locate.h"
#include "shim/kernels/twin.h"
#include "shim/memory/cards.h"
#include "shim/objects/threads.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"

bool code_read_module(struct module *module, const char *variable)
{
    const struct context *context = context_get(module->context);
    if (!context)
        return false;

    struct twin_target target = {context->compute_capability, runtime.settings.track == TRACK_SCAN
                                                                  ? 0
                                                                  : cards_address(context->slot)};
    struct variable_home home = {context->slot,
                                 runtime.epochs.trackers[context->slot].executor.stream};
    struct error error;
    size_t known = runtime.variables.by_id.count;
    driver_enter(context->handle);
    int status = modules_read(&runtime.modules, module, target, &error)
                     ?: variable ? variables_add(&runtime.variables, module, variable, home, &error)
                                 : variables_add_used(&runtime.variables, module, home, &error);
    driver_leave();
    runtime.has_untaped_facts |= runtime.variables.by_id.count != known;
    return keep_protection(status, &error);
}

/* CUDA's runtime hands over its images in a wrapper, and keeps them. */
static bool is_runtime_image(const struct call *call)
{
    size_t length;
    return call->code.is_preserved ||
           (call->code.data && image_locate(call->code.data, &length) != call->code.data);
}

static void after_load(struct call *call)
{
    if (!succeeded(call) || !is_protected())
        return;
    struct image *image = call->code.name ? image_keep_file(call->code.name)
                                          : image_keep(call->code.data, call->code.is_preserved);
    image = links_source_of(&runtime.links, image);
    image_add_options(image, call->code.options);
    if (image && !is_runtime_image(call))
        keep_protection_if_stored(modules_name_load(&runtime.modules, image, thread_identity()));
    int status =
        call->code.library_given
            ? modules_add_library(&runtime.modules, *call->code.library_given, image)
            : modules_add(&runtime.modules, *call->code.module_given, current_handle(), image);
    if (status < 0)
        lose_protection(status, "cannot keep a copy of %s", call->code.name ?: "a module's image");
}

const struct call_kind load_call = {.flags = CALL_WAITS, .after = after_load};

static void forget(struct module *module)
{
    variables_retire(&runtime.variables, module, context_drop_extent);
    modules_remove(&runtime.modules, module);
}

void code_forget_context(CUcontext context)
{
    for (struct module *module; (module = modules_find(&runtime.modules, NULL, NULL, context));)
        forget(module);
}

static bool unload_applies(struct call *call)
{
    if (call->code.library)
        return map_get(&runtime.modules.libraries, (uintptr_t)call->code.library);
    const struct module *module =
        call->code.module ? modules_find(&runtime.modules, call->code.module, NULL, NULL) : NULL;
    return module && !module->library; /* the driver refuses to unload a library's */
}

/* Before the driver's own unloading, after which another thread could be given the same handle. */
static bool before_unload(struct call *call)
{
    for (struct module *module;
         (module = modules_find(&runtime.modules, call->code.module, call->code.library, NULL));) {
        struct module twin_only = {.context = module->context,
                                   .twin = module->twin,
                                   .resumable_twins = module->resumable_twins};
        module->resumable_twins.items = NULL;
        forget(module);
        runtime_unlock();
        twin_unload(&twin_only);
        runtime_lock();
        contexts_await_lease_end();
    }
    modules_remove_library(&runtime.modules, call->code.library);
    return true;
}

const struct call_kind unload_call = {
    .flags = CALL_WAITS | CALL_ALWAYS, .applies = unload_applies, .before = before_unload};

static struct module *adopt(CUmodule handle, CUlibrary library)
{
    struct module *module = modules_adopt(&runtime.modules, handle, current_handle(), library);
    return keep_protection_if_stored(module ? 0 : -ENOMEM) ? module : NULL;
}

/* A function or module that comes from a library is tied to that library's image here. */
static void after_library_module(struct call *call)
{
    CUmodule handle;
    CUlibrary library = call->code.library;
    if (!succeeded(call) || !is_protected())
        return;
    if (call->code.module_given)
        adopt(*call->code.module_given, library);
    else if (driver.cuFuncGetModule(&handle, *call->code.function_given) == CUDA_SUCCESS &&
             driver.cuKernelGetLibrary(&library, call->code.kernel) == CUDA_SUCCESS)
        adopt(handle, library);
}

const struct call_kind library_module_call = {.flags = CALL_WAITS, .after = after_library_module};

static void after_variable(struct call *call)
{
    CUmodule handle = call->code.module;
    struct error error;
    if (!succeeded(call) || !is_protected() ||
        (!handle &&
         !keep_protection(DRIVER(&error, cuLibraryGetModule, &handle, call->code.library), &error)))
        return;
    struct module *module = adopt(handle, call->code.library);
    if (module)
        code_read_module(module, call->code.name);
}

const struct call_kind variable_call = {.flags = CALL_WAITS, .after = after_variable};

static void after_attribute(struct call *call)
{
    runtime.modules.attribute_changes++;
    if (succeeded(call) && call->attribute.sets_cache_config)
        keep_protection_if_stored(map_put(&runtime.modules.cache_configs,
                                          (uintptr_t)call->attribute.handle,
                                          (void *)((uintptr_t)call->attribute.cache_config + 1)));
}

const struct call_kind attribute_call = {.after = after_attribute};

static void after_link_create(struct call *call)
{
    if (succeeded(call))
        links_create(&runtime.links, *call->link.given, call->link.options);
}

static void after_link_add(struct call *call)
{
    if (!succeeded(call))
        return;
    struct image *ptx = NULL;
    if (call->link.is_ptx)
        ptx = call->link.path ? image_keep_file(call->link.path)
                              : image_keep_bytes(call->link.data, call->link.bytes);
    links_add(&runtime.links, call->link.state, ptx, call->link.options);
}

static void after_link_complete(struct call *call)
{
    if (succeeded(call) && call->link.output)
        links_complete(&runtime.links, call->link.state, *call->link.output);
}

static bool before_link_destroy(struct call *call)
{
    links_destroy(&runtime.links, call->link.state);
    return true;
}

const struct call_kind link_create_call = {.flags = CALL_NO_GATE, .after = after_link_create};
const struct call_kind link_add_call = {.flags = CALL_NO_GATE, .after = after_link_add};
const struct call_kind link_complete_call = {.flags = CALL_NO_GATE, .after = after_link_complete};
const struct call_kind link_destroy_call = {.flags = CALL_NO_GATE, .before = before_link_destroy};
