/* Loaded modules and their functions. */
#ifndef PKFT_SIMGPU_MODULE_H
#define PKFT_SIMGPU_MODULE_H

#include "tests/simgpu/api/context.h"

#include "tests/simgpu/interp/interp.h"

struct function {
    CUfunction handle;
    struct module *module;
    const struct interp_kernel *kernel;
    bool is_loaded;
    int max_dynamic_shared_bytes, carveout;
    CUfunc_cache preferred_cache;
};

struct module {
    CUmodule handle;
    struct context *context;
    struct interp_module *code;
    const struct interp_module_info *info;
    struct function *functions; /* one for each kernel */
    struct region **variables;
};

CUresult function_find(CUfunction handle, struct function **function);
/* Loads the function and grows the stack for it. Either waits for the context to drain. */
CUresult function_load(struct function *function);
/* The same, and then changes to its cache preference, which also waits. */
CUresult function_prepare_launch(struct function *function);

#endif
