/* A scenario that a test can hold between its steps, to do something to the log meanwhile. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/e2e/programs/scenario.h"

enum {
    LARGE_WORDS = 1 << 18,
    WIDE_WORDS = 12 << 20, /* more than the daemon's ring holds */
    DOWNLOADS = 24,
    MANY_STEPS = 10000
};

/* The size of the file TEST_PACE is the number of steps that may be taken. */
static void await_step(uint32_t step)
{
    const char *path = getenv("TEST_PACE");
    struct stat file;
    while (path && (stat(path, &file) < 0 || file.st_size <= step))
        usleep(2000);
}

static void download_often(CUdeviceptr words)
{
    static uint32_t copy[LARGE_WORDS];
    for (unsigned i = 0; i < DOWNLOADS; i++)
        CHECK(cuMemcpyDtoH(copy, words, sizeof copy));
    printf("download %016llx\n", (unsigned long long)digest_of(copy, sizeof copy));
}

static void use_passing_context(const struct gpu *gpu, uint32_t step)
{
    CUcontext context;
    CUdeviceptr words;
    CHECK(cuCtxCreate(&context, NULL, 0, gpu->device));
    CHECK(cuMemAlloc(&words, WIDE_WORDS * sizeof(uint32_t)));
    CUmodule module = NULL;
    launch(load_kernel(kernels_ptx, "stir", &module), NULL, words, 1, step);
    CHECK(cuCtxDestroy(context));
}

void run_paced(void)
{
    struct gpu gpu = gpu_open(0);
    CUdeviceptr large = new_words(is_variant("many") ? 1 : LARGE_WORDS);
    setenv("TEST_SET_LATE", "1", 1);
    CUdeviceptr wide = 0;
    if (is_variant("wide"))
        CHECK(cuMemAlloc(&wide, WIDE_WORDS * sizeof(uint32_t)));
    for (uint32_t step = 0; step < (is_variant("many") ? MANY_STEPS : STEPS); step++) {
        await_step(step);
        if (is_variant("downloads"))
            download_often(large);
        if (is_variant("wide"))
            CHECK(cuMemsetD32(wide, step + 1, WIDE_WORDS));
        if (is_variant("context") && step == 2)
            use_passing_context(&gpu, step);
        launch(gpu.stir, NULL, gpu.state, STATE_WORDS, step);
        print_words("step", gpu.state, STATE_WORDS);
    }
}
