/* Scenarios about code: module variables, libraries and the linker. */
#include <string.h>

#include "tests/e2e/programs/scenario.h"

/* With the variant "address", a kernel stores a variable's address in ordinary memory. */
void run_variables(void)
{
    struct gpu gpu = gpu_open(0);
    CUmodule module = NULL;
    CUfunction remember = load_kernel(variables_ptx, "remember", &module);
    CUdeviceptr bias, history;
    size_t history_bytes;
    CHECK(cuModuleGetGlobal(&bias, NULL, module, "bias"));

    for (uint32_t step = 0; step < STEPS; step++) {
        CHECK(cuMemcpyHtoD(bias, &step, sizeof step));
        launch(remember, NULL, gpu.state, STATE_WORDS, step);
        print_words("state", gpu.state, STATE_WORDS);
    }
    CHECK(cuModuleGetGlobal(&history, &history_bytes, module, "history"));
    launch(gpu.stir, NULL, history, (uint32_t)history_bytes / 4, 1);
    print_words("history", history, history_bytes / 4);
    if (is_variant("address"))
        launch(load_kernel(NULL, "store_address", &module), NULL, new_words(2), 1, 3);
    else
        CHECK(cuModuleUnload(module));
    take_steps(&gpu);
}

static CUfunction linked_kernel(const char *name)
{
    CUlinkState link;
    CUmodule module;
    void *image;
    size_t bytes;
    CHECK(cuLinkCreate(0, NULL, NULL, &link));
    CHECK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)kernels_ptx, strlen(kernels_ptx) + 1,
                        "kernels", 0, NULL, NULL));
    CHECK(cuLinkComplete(link, &image, &bytes));
    CHECK(cuModuleLoadData(&module, image));
    CHECK(cuLinkDestroy(link));
    return load_kernel(NULL, name, &module);
}

/* One kernel is launched as a CUkernel and as its CUfunction. */
void run_libraries(void)
{
    struct gpu gpu = gpu_open(0);
    CUlibrary library;
    CUkernel kernel;
    CUfunction function = NULL, linked = linked_kernel("shake");
    CUdeviceptr bias;
    CHECK(cuLibraryLoadData(&library, variables_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "remember"));
    CHECK(cuLibraryGetGlobal(&bias, NULL, library, "bias"));
    CHECK(cuMemsetD32(bias, 11, 1));
    CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60 << 10, kernel,
                               gpu.device));

    for (uint32_t step = 0, count = STATE_WORDS; step < STEPS; step++) {
        CUlaunchConfig config = {1, 1, 1, 32, 1, 1, .sharedMemBytes = 60 << 10};
        if (step == 3)
            CHECK(cuKernelGetFunction(&function, kernel));
        CHECK(cuLaunchKernelEx(&config, step < 3 ? (CUfunction)kernel : function,
                               (void *[]){&gpu.state, &count, &step}, NULL));
        launch(linked, NULL, gpu.state, STATE_WORDS, step);
        print_words("state", gpu.state, STATE_WORDS);
    }
    CHECK(cuLibraryUnload(library));
    take_steps(&gpu);
}
