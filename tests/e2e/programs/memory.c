/* Scenarios about where memory is: mappings, pointer queries, peers and contexts. */
#include <unistd.h>

#include "tests/e2e/programs/scenario.h"

enum {
    GRANULE = 2 << 20,
    GRANULE_WORDS = GRANULE / 4
};

static void map(const struct gpu *gpu, CUdeviceptr address, CUmemGenericAllocationHandle memory)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, gpu->device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemMap(address, GRANULE, 0, memory, 0));
    CHECK(cuMemSetAccess(address, GRANULE, &access, 1));
}

/* Memory is mapped twice, and for a while not at all. */
void run_mappings(void)
{
    struct gpu gpu = gpu_open(0);
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu.device}};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr base;
    CHECK(cuMemAddressReserve(&base, 3UL * GRANULE, 0, 0, 0));
    CHECK(cuMemCreate(&memory, GRANULE, &properties, 0));
    map(&gpu, base, memory);
    CHECK(cuMemsetD32(base, 1, GRANULE_WORDS));
    launch(gpu.stir, NULL, base, STATE_WORDS, 1);
    print_words("mapped", base, STATE_WORDS);

    CHECK(cuMemUnmap(base, GRANULE));
    take_steps(&gpu);
    map(&gpu, base + GRANULE, memory);
    map(&gpu, base + 2UL * GRANULE, memory);
    CHECK(cuMemRelease(memory));
    for (uint32_t step = 0; step < STEPS; step++) {
        launch(gpu.stir, NULL, base + GRANULE, STATE_WORDS, step);
        print_words("alias", base + 2UL * GRANULE, STATE_WORDS);
    }
}

static void describe(const struct gpu *gpu, CUdeviceptr allocation, size_t offset)
{
    CUdeviceptr base, start;
    size_t size, range;
    CUcontext context;
    unsigned type = 0, is_shareable = 0, yes = 1;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                   CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
    CHECK(cuMemGetAddressRange(&base, &size, allocation + offset));
    CHECK(cuPointerGetAttributes(3, names, (void *[]){&start, &range, &type}, allocation + offset));
    CHECK(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, allocation + offset));
    CHECK(cuPointerGetAttribute(&is_shareable, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                allocation));
    CHECK(cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, allocation));
    printf("base %d %d, size %zu %zu, type %u, context %d, shareable %u\n", base == allocation,
           start == allocation, size, range, type, context == gpu->context, is_shareable);
}

void run_pointers(void)
{
    struct gpu gpu = gpu_open(0);
    CUdeviceptr small = new_words(25), large = new_words(GRANULE_WORDS + 1), pitched;
    size_t pitch;
    describe(&gpu, small, 99);
    describe(&gpu, large, GRANULE);
    CHECK(cuMemAllocPitch(&pitched, &pitch, 700, 9, 4));
    printf("pitch %zu\n", pitch);

    /* How a library asks whether the program has mapped a buffer by itself. */
    CUmemGenericAllocationHandle mapped;
    printf("retaining gives %d\n", cuMemRetainAllocationHandle(&mapped, (void *)large));

    unsigned long long ids[2];
    CHECK(cuPointerGetAttribute(&ids[0], CU_POINTER_ATTRIBUTE_BUFFER_ID, small));
    CHECK(cuPointerGetAttribute(&ids[1], CU_POINTER_ATTRIBUTE_BUFFER_ID, gpu.state));
    CHECK(cuMemFree(small));
    printf("ids differ %d; once freed, %d and %d\n", ids[0] != ids[1],
           cuMemGetAddressRange(NULL, &pitch, small),
           cuPointerGetAttribute(&ids[0], CU_POINTER_ATTRIBUTE_BUFFER_ID, small));
    take_steps(&gpu);
}

/* Two GPUs exchange copies, and with the variant "access" write each other's memory. */
void run_peers(void)
{
    struct gpu gpus[] = {gpu_open(0), gpu_open(1)};
    if (is_variant("access"))
        CHECK(cuCtxEnablePeerAccess(gpus[0].context, 0));
    CHECK(cuCtxSetCurrent(gpus[0].context));
    CUdeviceptr later = new_words(GRANULE_WORDS);

    for (uint32_t step = 0; step < STEPS; step++) {
        const struct gpu *own = &gpus[step % 2], *other = &gpus[1 - step % 2];
        CHECK(cuCtxSetCurrent(own->context));
        launch(own->stir, NULL, own->state, STATE_WORDS, step);
        if (is_variant("access") && step % 2) {
            launch(own->shake, NULL, other->state, STATE_WORDS, step);
            launch(own->shake, NULL, later, STATE_WORDS, step);
        }
        CHECK(cuMemcpyPeer(other->state + 4096, other->context, own->state, own->context, 5000));
        CHECK(cuCtxSynchronize());
        print_words("own", own->state, STATE_WORDS);
    }
    CHECK(cuCtxSetCurrent(gpus[0].context));
    print_words("later", later, STATE_WORDS);
}

/* Work goes to one GPU's stream while the other GPU's context is current. */
void run_foreign_stream(void)
{
    struct gpu owner = gpu_open(0);
    CUstream stream = new_stream();
    gpu_open(1);
    CUlibrary library;
    CUkernel kernel;
    CUdeviceptr words = owner.state;
    CHECK(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "stir"));
    if (is_variant("allocation"))
        CHECK(cuMemAllocAsync(&words, STATE_BYTES, stream));
    CHECK(cuMemsetD32Async(words, 1, STATE_WORDS, stream));

    for (uint32_t step = 0; step < STEPS; step++) {
        launch(is_variant("kernel") ? (CUfunction)kernel : owner.stir, stream, words, STATE_WORDS,
               step);
        CHECK(cuStreamSynchronize(stream));
        print_words("foreign", words, STATE_WORDS);
    }
    CHECK(cuMemsetD32Async(words, 2, STATE_WORDS, stream));
    CHECK(cuStreamDestroy(stream));
    CHECK(cuCtxSetCurrent(owner.context));
    CHECK(cuCtxSynchronize());
    take_steps(&owner);
}

/* A context is destroyed and made again, twice; the first time, in the middle of a capture. */
void run_contexts(void)
{
    for (unsigned life = 0; life < 3; life++) {
        struct gpu gpu = gpu_open(0);
        take_steps(&gpu);
        if (life == 0) {
            CHECK(cuStreamBeginCapture(new_stream(), CU_STREAM_CAPTURE_MODE_RELAXED));
            CHECK(cuDevicePrimaryCtxRelease(gpu.device));
        } else if (life == 1) {
            CHECK(cuDevicePrimaryCtxReset(gpu.device));
        }
    }
}

/* Memory from a pool belongs to no context, and outlives the one in which it was allocated. With
 * the variant "beside" another GPU is in use meanwhile, and with "elsewhere" afterwards. */
void run_survivor(void)
{
    if (is_variant("beside"))
        gpu_open(1);
    struct gpu gpu = gpu_open(0);
    CUdeviceptr kept, spare;
    CHECK(cuMemAllocAsync(&kept, STATE_BYTES, NULL));
    CHECK(cuMemAllocAsync(&spare, 3UL * GRANULE, NULL));
    CHECK(cuMemsetD32Async(kept, 5, STATE_WORDS, NULL));
    launch(gpu.stir, NULL, kept, STATE_WORDS, 1);
    CHECK(cuMemsetD32Async(kept + 4096, 0, 1024, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuDevicePrimaryCtxRelease(gpu.device));

    if (is_variant("elsewhere"))
        gpu_open(1);
    CHECK(cuDevicePrimaryCtxRetain(&gpu.context, gpu.device));
    CHECK(cuCtxSetCurrent(gpu.context));
    CHECK(cuMemFreeAsync(spare, NULL));
    /* This gives the GPU no work, and the pause leaves time for a cut. */
    CUmodule module;
    CHECK(cuModuleLoadData(&module, variables_ptx));
    CHECK(cuModuleGetGlobal(&spare, NULL, module, "bias"));
    usleep(100000);

    gpu = gpu_open(0);
    for (uint32_t step = 0; step < 3; step++) {
        launch(gpu.stir, NULL, kept, 100, step);
        print_words("kept", kept, STATE_WORDS);
    }
}
