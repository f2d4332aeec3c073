/* Loaded modules and their functions. */
#ifndef PKFT_SIMGPU_MODULE_H
#define PKFT_SIMGPU_MODULE_H

#include "tests/simgpu/api/context.h"

#include "common/buffer.h"
#include "tests/simgpu/interp/interp.h"

enum preference {
    PREFERENCE_MAX_DYNAMIC_SHARED_BYTES,
    PREFERENCE_CARVEOUT,
    PREFERENCE_CACHE,
    PREFERENCE_COUNT
};

/* A library's kernel has one of these for each device, without a handle or a module. */
struct function {
    CUfunction handle;
    struct module *module;
    const struct interp_module_info *info;
    const struct interp_kernel *kernel;
    bool is_loaded;
    /* What the program has not set here comes from `inherited`, if that is not NULL. */
    const struct function *inherited;
    bool has_set[PREFERENCE_COUNT];
    int preferences[PREFERENCE_COUNT];
};

struct module {
    CUmodule handle;
    struct context *context;
    struct interp_module *code;
    const struct interp_module_info *info;
    struct function *functions; /* one for each kernel */
    struct region **variables;
    struct region **library_variables; /* NULL unless a library loaded it */
};

CUresult module_extract_ptx(const void *image, size_t length, struct buffer *ptx,
                            struct error *error);
/* The caller frees *code, even after a failure. */
CUresult module_decode(const struct buffer *ptx, struct interp_module **code, struct error *error);
/* The context must have drained. A library passes a place for each variable, in which its modules
 * keep the managed ones that they share. */
CUresult module_create(struct context *context, const struct buffer *ptx,
                       struct region **library_variables, struct module **created,
                       struct error *error);

/* Takes only a CUfunction. */
CUresult function_find(CUfunction handle, struct function **function);
/* Also takes a CUkernel, and loads its library into the context, which waits. A NULL context is the
 * calling thread's. */
CUresult function_resolve(CUfunction handle, struct context *context, struct function **function);
int function_preference(const struct function *function, enum preference preference);
CUresult function_get_attribute(const struct function *function, CUfunction_attribute attribute,
                                int *value);
CUresult function_set_attribute(struct function *function, CUfunction_attribute attribute,
                                int value);
CUresult function_set_cache(struct function *function, CUfunc_cache cache);
CUresult function_parameter(const struct function *function, size_t index, size_t *offset,
                            size_t *bytes);
/* Loads the function and grows the stack for it. Either waits for the context to drain. */
CUresult function_load(struct function *function);
/* The same, and then changes to its cache preference, which also waits. */
CUresult function_prepare_launch(struct function *function);

#endif
