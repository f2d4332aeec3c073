/* Scenarios with one thread and the default stream. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/e2e/programs/scenario.h"

/* Each variant but "slow" changes one thing in the third step. */
void run_steps(void)
{
    struct gpu gpu = gpu_open(0);
    for (uint32_t step = 0; step < STEPS; step++) {
        bool is_changed = step == 2;
        uint32_t upload[8] = {step, is_changed && is_variant("upload")};
        CUdeviceptr scratch;
        if (is_changed && is_variant("short"))
            return;
        if (is_changed && is_variant("managed"))
            CHECK(cuMemAllocManaged(&scratch, 64, CU_MEM_ATTACH_GLOBAL));
        if (is_changed && is_variant("extra"))
            CHECK(cuMemsetD8(gpu.state, 0, 1));

        CHECK(cuMemAlloc(&scratch, is_changed && is_variant("size") ? 2000 : 1000));
        CHECK(cuMemcpyHtoD(gpu.state + sizeof upload * step, upload, sizeof upload));
        launch(is_changed && is_variant("kernel") ? gpu.shake : gpu.stir, NULL, gpu.state,
               STATE_WORDS, is_changed && is_variant("argument") ? 99 : step);
        print_words("step", gpu.state, STATE_WORDS);
        CHECK(cuMemFree(scratch));
        if (is_variant("slow"))
            usleep(200000);
    }
}

/* Between launches that each dirty 8 MiB come the calls that wait for every running kernel. */
void run_waits(void)
{
    enum {
        WORDS = 2 << 20,
        ROUNDS = 3
    };
    struct gpu gpu = gpu_open(0);
    CUdeviceptr large = new_words(WORDS);
    FILE *file = fopen("module.ptx", "w");
    if (!file || fputs(kernels_ptx, file) < 0 || fclose(file) != 0)
        abort();

    for (const char *awaited = getenv("TEST_AWAIT_FILE"); awaited && access(awaited, F_OK) != 0;)
        usleep(10000);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        CUdeviceptr scratch = new_words(1 << 19);
        CUmodule module;
        void *pinned;
        launch(gpu.stir, NULL, large, WORDS, round);
        CHECK(cuCtxSynchronize());
        launch(gpu.stir, NULL, large, WORDS, round);
        CHECK(cuMemFree(scratch));
        launch(gpu.stir, NULL, large, WORDS, round);
        CHECK(cuModuleLoad(&module, "module.ptx"));
        launch(load_kernel(NULL, "shake", &module), NULL, large, WORDS, round);
        CHECK(cuModuleUnload(module));
        CHECK(cuMemAllocHost(&pinned, 4096));
        CHECK(cuMemFreeHost(pinned));
        print_words("round", large + 4096UL * round, 1024);
    }
}

/* Far more extents than a small GPU's page table starts with. */
void run_many_allocations(void)
{
    enum {
        BATCHES = 3,
        EACH = 1100
    };
    static CUdeviceptr small[BATCHES][EACH];
    struct gpu gpu = gpu_open(0);
    for (uint32_t batch = 0; batch < BATCHES; batch++) {
        for (uint32_t i = 0; i < EACH; i++) {
            CHECK(cuMemAlloc(&small[batch][i], 16));
            CHECK(cuMemsetD32(small[batch][i], i + batch, 4));
        }
        launch(gpu.stir, NULL, small[0][batch], 4, batch);
    }
    for (uint32_t i = 0; i < BATCHES * EACH; i += 211)
        print_words("small", small[i / EACH][i % EACH], 4);
}

static void show(const char *what, CUresult result)
{
    int seen = errno;
    printf("%s gives %d, errno %d\n", what, result, seen);
    errno = EDOM;
}

/* Calls that fail must fail alike with and without pkft, and in a replay. */
void run_errors(void)
{
    struct gpu gpu = gpu_open(0);
    CUdeviceptr address = new_words(4);
    uint32_t words[64] = {0}, count = 1;
    void *arguments[] = {&gpu.state, &count, &count};
    errno = EDOM;
    show("a copy beyond the end", cuMemcpyHtoD(address, words, sizeof words));
    show("freeing the middle", cuMemFree(address + 4));
    show("freeing", cuMemFree(address));
    show("freeing again", cuMemFree(address));
    show("reading what was freed", cuMemcpyDtoH(words, address, 4));
    show("allocating nothing", cuMemAlloc(&address, 0));
    show("allocating too much", cuMemAlloc(&address, 400ULL << 30));
    show("allocating everything", cuMemAlloc(&address, SIZE_MAX));
    show("a block that is too large",
         cuLaunchKernel(gpu.stir, 1, 1, 1, 2048, 1, 1, 0, NULL, arguments, NULL));
    show("no kernel", cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    show("no graph", cuGraphLaunch(NULL, NULL));
    show("a launch", cuLaunchKernel(gpu.stir, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    take_steps(&gpu);
}

/* libc's own dlsym gives the driver's own memset, which no interposer sees. */
void run_unseen_write(void)
{
    void *libc = dlopen("libc.so.6", RTLD_LAZY), *cuda = dlopen("libcuda.so.1", RTLD_LAZY);
    __typeof__(dlsym) *find = (__typeof__(find))dlsym(libc, "dlsym");
    __typeof__(cuMemsetD32) *unseen_memset =
        (__typeof__(unseen_memset))find(cuda, "cuMemsetD32_v2");

    struct gpu gpu = gpu_open(0);
    enum {
        PADDING_WORDS = 4 << 15
    };
    new_words(PADDING_WORDS);
    CUdeviceptr victim = new_words(2048);
    for (uint32_t step = 0; step < 2 * STEPS; step++) {
        if (step == 2)
            CHECK(unseen_memset(victim + 4096, 1, 16));
        launch(gpu.stir, NULL, gpu.state, STATE_WORDS, step);
    }
    print_words("victim", victim, 2048);
}
