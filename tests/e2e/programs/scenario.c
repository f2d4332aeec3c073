/* Chooses a scenario by name, and gives them all their helpers. */
#include "tests/e2e/programs/scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/util.h"

const char *variant = "";

bool is_variant(const char *name)
{
    return strcmp(variant, name) == 0;
}

void check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s gave error %d\n", call, result);
    _exit(1);
}

CUfunction load_kernel(const char *ptx, const char *name, CUmodule *module)
{
    CUfunction kernel;
    if (!*module)
        CHECK(cuModuleLoadData(module, ptx));
    CHECK(cuModuleGetFunction(&kernel, *module, name));
    CHECK(cuFuncLoad(kernel));
    return kernel;
}

struct gpu gpu_open(int ordinal)
{
    struct gpu gpu;
    char bus[32];
    CUmodule module = NULL;
    CHECK(cuDeviceGet(&gpu.device, ordinal));
    CHECK(cuDeviceGetPCIBusId(bus, sizeof bus, gpu.device));
    fprintf(stderr, "bus %s\n", bus);
    CHECK(cuDevicePrimaryCtxRetain(&gpu.context, gpu.device));
    CHECK(cuCtxSetCurrent(gpu.context));
    gpu.stir = load_kernel(kernels_ptx, "stir", &module);
    gpu.shake = load_kernel(kernels_ptx, "shake", &module);
    gpu.await_flag = load_kernel(kernels_ptx, "await_flag", &module);
    gpu.raise_flag = load_kernel(kernels_ptx, "raise_flag", &module);
    gpu.state = new_words(STATE_WORDS);
    return gpu;
}

CUstream new_stream(void)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUdeviceptr new_words(size_t count)
{
    CUdeviceptr words;
    CHECK(cuMemAlloc(&words, 4 * count));
    CHECK(cuMemsetD32(words, 7, count));
    CHECK(cuStreamSynchronize(NULL));
    return words;
}

void launch(CUfunction kernel, CUstream stream, CUdeviceptr words, uint32_t count, uint32_t salt)
{
    void *arguments[] = {&words, &count, &salt};
    CHECK(cuLaunchKernel(kernel, count > 1 ? 4 : 1, 1, 1, count > 1 ? 128 : 1, 1, 1, 0, stream,
                         arguments, NULL));
}

CUDA_KERNEL_NODE_PARAMS kernel_node(CUfunction kernel, void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){kernel, 4, 1, 1, 128, 1, 1, .kernelParams = arguments};
}

uint64_t digest_of(const void *bytes, size_t length)
{
    return checksum(bytes, length, 0);
}

uint64_t device_digest(CUdeviceptr words, size_t count)
{
    void *copy = malloc(4 * count);
    CHECK(cuMemcpyDtoH(copy, words, 4 * count));
    uint64_t digest = digest_of(copy, 4 * count);
    free(copy);
    return digest;
}

void print_words(const char *name, CUdeviceptr words, size_t count)
{
    printf("%s %016" PRIx64 "\n", name, device_digest(words, count));
}

void take_steps(const struct gpu *gpu)
{
    for (uint32_t step = 0; step < STEPS; step++) {
        launch(gpu->stir, NULL, gpu->state, STATE_WORDS, step);
        print_words("step", gpu->state, STATE_WORDS);
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"steps", run_steps},
    {"paced", run_paced},
    {"waits", run_waits},
    {"many-allocations", run_many_allocations},
    {"errors", run_errors},
    {"unseen-write", run_unseen_write},
    {"spin", run_spin},
    {"capture", run_capture},
    {"threads", run_threads},
    {"transfers", run_transfers},
    {"order", run_order},
    {"graphs", run_graphs},
    {"forms", run_forms},
    {"mappings", run_mappings},
    {"pointers", run_pointers},
    {"peers", run_peers},
    {"foreign-stream", run_foreign_stream},
    {"contexts", run_contexts},
    {"survivor", run_survivor},
    {"variables", run_variables},
    {"libraries", run_libraries},
    {"unrestorable", run_unrestorable},
    {"importer", run_importer},
    {"late-free", run_late_free},
    {"mutual", run_mutual},
    {"released", run_released},
    {"repeats", run_repeats},
};

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    variant = argc > 2 ? argv[2] : "";
    for (size_t i = 0; argc > 1 && i < COUNT_OF(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) != 0)
            continue;
        /* That one forks first. */
        if (scenarios[i].run != run_mutual)
            CHECK(cuInit(0));
        scenarios[i].run();
        while (getenv("TEST_HOLD"))
            pause();
        return 0;
    }
    fprintf(stderr, "usage: scenario NAME [VARIANT]\n");
    return 2;
}
