/* Probes of modules, kernels and variables: what the shim needs to build a twin and to run it. */
#include <string.h>

#include "tests/gpu/probes/rig.h"

/* Neither variable is .visible, like a static one of CUDA C++. */
static const char variables_ptx[] = ".version 7.0\n"
                                    ".target sm_75\n"
                                    ".address_size 64\n"
                                    ".global .align 8 .u64 total = 40;\n"
                                    ".const .align 8 .u64 step = 2;\n"
                                    ".visible .entry add(.param .u64 to, .param .u64 unused) {\n"
                                    "  .reg .u64 %r<3>;\n"
                                    "  ld.param.u64 %r0, [to];\n"
                                    "  ld.global.u64 %r1, [total];\n"
                                    "  ld.const.u64 %r2, [step];\n"
                                    "  add.u64 %r1, %r1, %r2;\n"
                                    "  st.global.u64 [total], %r1;\n"
                                    "  st.global.u64 [%r0], %r1;\n"
                                    "  ret;\n"
                                    "}\n";

static CUfunction function_of(CUkernel kernel)
{
    CUfunction function;
    CHECK(cuKernelGetFunction(&function, kernel));
    return function;
}

static CUdeviceptr variable(CUmodule module, const char *name)
{
    CUdeviceptr address;
    CHECK(cuModuleGetGlobal(&address, NULL, module, name));
    return address;
}

PROBE(code, kernel_or_function, RELIED_ON,
      "cuFuncGetAttribute accepts a CUfunction and rejects a CUkernel")
{
    int threads;
    CUfunction_attribute name = CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    gpu_open();
    CUkernel kernel = library_kernel(kernels_ptx, "store");
    CHECK(cuFuncGetAttribute(&threads, name, function_of(kernel)));
    CUresult result = cuFuncGetAttribute(&threads, name, (CUfunction)kernel);
    conclude(result != CUDA_SUCCESS, "for a CUkernel it gave %s", result_name(result));
}

PROBE(code, kernel_origin, RELIED_ON, "a CUkernel leads to its library and to that one's module")
{
    CUlibrary library;
    CUmodule of_function, of_library;
    gpu_open();
    CUkernel kernel = library_kernel(kernels_ptx, "store");
    CHECK(cuKernelGetLibrary(&library, kernel));
    CHECK(cuFuncGetModule(&of_function, function_of(kernel)));
    CHECK(cuLibraryGetModule(&of_library, library));
    conclude(of_function == of_library, "the function's module is %s",
             of_function == of_library ? "the library's" : "another");
}

PROBE(code, unseen_function, RELIED_ON,
      "a function whose image was never seen tells its module, name and parameters")
{
    const char *name;
    CUmodule module;
    size_t count = 0, offset = 0, size = 0;
    gpu_open();
    CHECK(cuFuncGetModule(&module, gpu.store));
    CHECK(cuFuncGetName(&name, gpu.store));
    for (size_t at, bytes;
         count < 8 && cuFuncGetParamInfo(gpu.store, count, &at, &bytes) == CUDA_SUCCESS; count++) {
        offset = at;
        size = bytes;
    }
    conclude(module == gpu.module && strcmp(name, "store") == 0 && count == 2 &&
                 offset == WORD_BYTES && size == WORD_BYTES,
             "%s has %zu parameters, the last of %zu bytes at %zu", name, count, size, offset);
}

static _Noreturn void conclude_variables(CUmodule module)
{
    uint64_t total = read_word(variable(module, "total"));
    uint64_t step = read_word(variable(module, "step"));
    conclude(total == 40 && step == 2, "they hold %" PRIu64 " and %" PRIu64, total, step);
}

PROBE(code, private_variables, RELIED_ON,
      "cuModuleGetGlobal finds variables that are not .visible (40 and 2)")
{
    gpu_open();
    conclude_variables(new_module(variables_ptx));
}

PROBE(code, library_variables, RELIED_ON,
      "it finds them in the module of a library's function too (40 and 2)")
{
    CUmodule module;
    gpu_open();
    CHECK(cuFuncGetModule(&module, function_of(library_kernel(variables_ptx, "add"))));
    conclude_variables(module);
}

PROBE(code, linked_variables, RELIED_ON, "it finds them in a module from cuLink too (40 and 2)")
{
    CUlinkState link;
    void *image;
    size_t bytes;
    gpu_open();
    CHECK(cuLinkCreate(0, NULL, NULL, &link));
    CHECK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)variables_ptx, sizeof variables_ptx,
                        "variables", 0, NULL, NULL));
    CHECK(cuLinkComplete(link, &image, &bytes));
    conclude_variables(new_module(image));
}

PROBE(code, variables_by_address, RELIED_ON,
      "another module's kernel can read and write variables, .const ones too (2, then 107)")
{
    gpu_open();
    CUmodule module = new_module(variables_ptx);
    CUfunction add = loaded_kernel(module, "add");
    launch(add, NULL, gpu.word, 0);
    launch(loaded_kernel(gpu.module, "copy"), NULL, gpu.word, variable(module, "step"));
    uint64_t step = read_word(gpu.word);

    launch(gpu.store, NULL, variable(module, "total"), 100);
    launch(gpu.store, NULL, variable(module, "step"), 7);
    CHECK(cuCtxSynchronize());
    launch(add, NULL, gpu.word, 0);
    uint64_t sum = read_word(gpu.word);
    conclude(step == 2 && sum == 107, "it read %" PRIu64 ", and the owner then summed %" PRIu64,
             step, sum);
}

PROBE(code, image_is_copied, RELIED_ON, "an image may be overwritten as soon as it is loaded")
{
    char image[sizeof variables_ptx];
    memcpy(image, variables_ptx, sizeof image);
    gpu_open();
    CUmodule module = new_module(image);
    explicit_bzero(image, sizeof image);
    launch(loaded_kernel(module, "add"), NULL, gpu.word, 0);
    uint64_t sum = read_word(gpu.word);
    conclude(sum == 42, "its kernel summed 40 and 2 to %" PRIu64, sum);
}

PROBE(code, attributes, RELIED_ON,
      "a function shows its kernel's attributes (1024), unless it has its own (2048)")
{
    int inherited, own;
    CUfunction_attribute name = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    gpu_open();
    CUkernel kernel = library_kernel(kernels_ptx, "store");
    CUfunction function = function_of(kernel);
    CHECK(cuKernelSetAttribute(name, 1024, kernel, 0));
    CHECK(cuFuncGetAttribute(&inherited, name, function));
    CHECK(cuFuncSetAttribute(function, name, 2048));
    CHECK(cuKernelSetAttribute(name, 4096, kernel, 0));
    CHECK(cuFuncGetAttribute(&own, name, function));
    conclude(inherited == 1024 && own == 2048, "it showed %d, then %d", inherited, own);
}

PROBE(code, arguments_are_copied, RELIED_ON, "arguments in `extra` are read during the launch call")
{
    gpu_open();
    CUstream stream = new_stream();
    uint64_t arguments[] = {gpu.word, 1};
    size_t bytes = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    hold_start(stream, AMPLE_NS);
    CHECK(cuLaunchKernel(gpu.store, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
    store_release(&arguments[1], 2);
    release_holds();
    bool is_copied = read_word(gpu.word) == 1;
    conclude(is_copied, "the kernel saw the %s value", is_copied ? "earlier" : "later");
}

PROBE(code, occupancy, RELIED_ON, "the occupancy query gives the largest cooperative grid")
{
    gpu_open();
    unsigned blocks = resident_blocks(gpu.store, 256);
    void *arguments[] = {&gpu.word, &gpu.word};
    CUresult full =
        cuLaunchCooperativeKernel(gpu.store, blocks, 1, 1, 256, 1, 1, 0, NULL, arguments);
    CUresult over =
        cuLaunchCooperativeKernel(gpu.store, blocks + 1, 1, 1, 256, 1, 1, 0, NULL, arguments);
    conclude(full == CUDA_SUCCESS && over == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
             "%u blocks gave %s, and one more %s", blocks, result_name(full), result_name(over));
}

PROBE(code, handles_return, FEARED, "a new module can get the handle of an unloaded one")
{
    CUmodule seen[32];
    gpu_open();
    for (size_t load = 0; load < COUNT_OF(seen); load++) {
        seen[load] = new_module(variables_ptx);
        for (size_t earlier = 0; earlier < load; earlier++)
            if (seen[earlier] == seen[load])
                conclude(true, "load %zu got the handle of load %zu", load + 1, earlier + 1);
        CHECK(cuModuleUnload(seen[load]));
    }
    conclude(false, "%zu loads got as many handles", COUNT_OF(seen));
}
