/* Wrappers for modules, libraries, the linker and function attributes. */
#include "shim/api/wrapper.h"

static struct call loading(CUmodule *module, CUlibrary *library, const void *data, const char *path)
{
    struct call call = call_of(&load_call);
    call.code.module_given = module;
    call.code.library_given = library;
    call.code.data = data;
    call.code.name = path;
    return call;
}

static bool is_preserved(const CUlibraryOption *names, void *const *values, unsigned count)
{
    for (unsigned i = 0; names && values && i < count; i++)
        if (names[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values[i])
            return true;
    return false;
}

CUresult wrap_load_module_file(CUmodule *module, const char *path)
{
    struct call call = loading(module, NULL, NULL, path);
    return FORWARD(&call, wrap_load_module_file, module, path);
}

CUresult wrap_load_module(CUmodule *module, const void *image)
{
    struct call call = loading(module, NULL, image, NULL);
    return FORWARD(&call, wrap_load_module, module, image);
}

CUresult wrap_load_module_with_options(CUmodule *module, const void *image, unsigned count,
                                       CUjit_option *names, void **values)
{
    struct call call = loading(module, NULL, image, NULL);
    call.code.options = (struct jit_options){count, names, values};
    return FORWARD(&call, wrap_load_module_with_options, module, image, count, names, values);
}

CUresult wrap_load_library(CUlibrary *library, const void *image, CUjit_option *names,
                           void **values, unsigned count, CUlibraryOption *library_names,
                           void **library_values, unsigned library_count)
{
    struct call call = loading(NULL, library, image, NULL);
    call.code.options = (struct jit_options){count, names, values};
    call.code.is_preserved = is_preserved(library_names, library_values, library_count);
    return FORWARD(&call, wrap_load_library, library, image, names, values, count, library_names,
                   library_values, library_count);
}

CUresult wrap_load_library_file(CUlibrary *library, const char *path, CUjit_option *names,
                                void **values, unsigned count, CUlibraryOption *library_names,
                                void **library_values, unsigned library_count)
{
    struct call call = loading(NULL, library, NULL, path);
    call.code.options = (struct jit_options){count, names, values};
    return FORWARD(&call, wrap_load_library_file, library, path, names, values, count,
                   library_names, library_values, library_count);
}

CUresult wrap_unload_module(CUmodule module)
{
    struct call call = call_of(&unload_call);
    call.code.module = module;
    return FORWARD(&call, wrap_unload_module, module);
}

CUresult wrap_unload_library(CUlibrary library)
{
    struct call call = call_of(&unload_call);
    call.code.library = library;
    return FORWARD(&call, wrap_unload_library, library);
}

CUresult wrap_module_function(CUfunction *function, CUmodule module, const char *name)
{
    struct call call = call_of(&waiting_call);
    return FORWARD(&call, wrap_module_function, function, module, name);
}

CUresult wrap_load_function(CUfunction function)
{
    struct call call = call_of(&waiting_call);
    return FORWARD(&call, wrap_load_function, function);
}

CUresult wrap_library_module(CUmodule *module, CUlibrary library)
{
    struct call call = call_of(&library_module_call);
    call.code.module_given = module;
    call.code.library = library;
    return FORWARD(&call, wrap_library_module, module, library);
}

CUresult wrap_kernel_function(CUfunction *function, CUkernel kernel)
{
    struct call call = call_of(&library_module_call);
    call.code.function_given = function;
    call.code.kernel = kernel;
    return FORWARD(&call, wrap_kernel_function, function, kernel);
}

CUresult wrap_module_variable(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name)
{
    struct call call = call_of(&variable_call);
    call.code.module = module;
    call.code.name = name;
    return FORWARD(&call, wrap_module_variable, address, bytes, module, name);
}

CUresult wrap_library_variable(CUdeviceptr *address, size_t *bytes, CUlibrary library,
                               const char *name)
{
    struct call call = call_of(&variable_call);
    call.code.library = library;
    call.code.name = name;
    return FORWARD(&call, wrap_library_variable, address, bytes, library, name);
}

static struct call configuring(const void *handle, CUfunc_cache config)
{
    struct call call = call_of(&attribute_call);
    call.attribute.handle = handle;
    call.attribute.sets_cache_config = true;
    call.attribute.cache_config = config;
    return call;
}

CUresult wrap_set_function_attribute(CUfunction function, CUfunction_attribute name, int value)
{
    struct call call = call_of(&attribute_call);
    return FORWARD(&call, wrap_set_function_attribute, function, name, value);
}

CUresult wrap_set_kernel_attribute(CUfunction_attribute name, int value, CUkernel kernel,
                                   CUdevice device)
{
    struct call call = call_of(&attribute_call);
    return FORWARD(&call, wrap_set_kernel_attribute, name, value, kernel, device);
}

CUresult wrap_set_function_cache(CUfunction function, CUfunc_cache config)
{
    struct call call = configuring(function, config);
    return FORWARD(&call, wrap_set_function_cache, function, config);
}

CUresult wrap_set_kernel_cache(CUkernel kernel, CUfunc_cache config, CUdevice device)
{
    struct call call = configuring(kernel, config);
    return FORWARD(&call, wrap_set_kernel_cache, kernel, config, device);
}

static struct call adding(CUlinkState state, CUjitInputType type, struct jit_options options)
{
    struct call call = call_of(&link_add_call);
    call.link.state = state;
    call.link.is_ptx = type == CU_JIT_INPUT_PTX;
    call.link.options = options;
    return call;
}

CUresult wrap_create_link(unsigned count, CUjit_option *names, void **values, CUlinkState *state)
{
    struct call call = call_of(&link_create_call);
    call.link.given = state;
    call.link.options = (struct jit_options){count, names, values};
    return FORWARD(&call, wrap_create_link, count, names, values, state);
}

CUresult wrap_link_data(CUlinkState state, CUjitInputType type, void *data, size_t bytes,
                        const char *name, unsigned count, CUjit_option *names, void **values)
{
    struct call call = adding(state, type, (struct jit_options){count, names, values});
    call.link.data = data;
    call.link.bytes = bytes;
    return FORWARD(&call, wrap_link_data, state, type, data, bytes, name, count, names, values);
}

CUresult wrap_link_file(CUlinkState state, CUjitInputType type, const char *path, unsigned count,
                        CUjit_option *names, void **values)
{
    struct call call = adding(state, type, (struct jit_options){count, names, values});
    call.link.path = path;
    return FORWARD(&call, wrap_link_file, state, type, path, count, names, values);
}

CUresult wrap_complete_link(CUlinkState state, void **output, size_t *bytes)
{
    struct call call = call_of(&link_complete_call);
    call.link.state = state;
    call.link.output = output;
    return FORWARD(&call, wrap_complete_link, state, output, bytes);
}

CUresult wrap_destroy_link(CUlinkState state)
{
    struct call call = call_of(&link_destroy_call);
    call.link.state = state;
    return FORWARD(&call, wrap_destroy_link, state);
}
