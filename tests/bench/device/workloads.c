/* Ordinary CUDA programs, which are timed with the shim and without. Each takes its memory in KiB,
 * a power of two, and a count. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "tests/bench/device/gpu.h"
#include "tests/bench/device/shapes.h"
#include "tests/bench/median.h"

enum {
    WARM_UP_ROUNDS = 2,
    MAX_ROUNDS = 1000,
    DECODE_LAYERS = 16,
    FEW_PAGES = 8,
    EXIT_UNSUPPORTED = 77
};

static CUdeviceptr memory;
static uint64_t bytes;

static void copy(void)
{
    CUdeviceptr to = memory + bytes / 2;
    gpu_launch(gpu_kernel("copy"), bytes / 2 / 16, (void *[]){&memory, &to});
}

/* The largest power of two whose square of floats fits. */
static uint32_t side_within(uint64_t limit)
{
    uint64_t side = 1;
    while (4 * side * side * sizeof(float) <= limit)
        side *= 2;
    return (uint32_t)side;
}

static void gemm(void)
{
    uint32_t n = side_within(bytes / 4);
    CUdeviceptr b = memory + bytes / 4, c = memory + bytes / 2;
    gpu_launch(gpu_kernel("gemm"), (uint64_t)n * n / 16, (void *[]){&memory, &b, &c, &n});
}

static void sort(void)
{
    uint32_t keys = (uint32_t)(bytes / sizeof keys), salt = 0;
    CUfunction step = gpu_kernel("sort_step");
    gpu_launch(gpu_kernel("scramble"), keys, (void *[]){&memory, &salt});
    for (uint32_t run = 2; run <= keys; run *= 2)
        for (uint32_t distance = run / 2; distance; distance /= 2)
            gpu_launch(step, keys / 2, (void *[]){&memory, &run, &distance});
}

/* The last layer's place holds the vectors. */
static void decode(void)
{
    uint64_t layer_bytes = bytes / DECODE_LAYERS;
    uint32_t width = side_within(layer_bytes);
    CUfunction kernel = gpu_kernel("matrix_times_vector");
    for (uint64_t layer = 0; layer < DECODE_LAYERS - 1; layer++) {
        CUdeviceptr weights = memory + layer * layer_bytes;
        CUdeviceptr input = memory + bytes - layer_bytes + layer * width * sizeof(float);
        CUdeviceptr output = input + width * sizeof(float);
        gpu_launch(kernel, UINT64_C(32) * width, (void *[]){&weights, &input, &output, &width});
    }
}

static void touch(uint64_t pages)
{
    static uint32_t salt;
    salt++;
    gpu_launch(gpu_kernel("touch_pages"), pages, (void *[]){&memory, &salt});
}

static void touch_few(void)
{
    touch(FEW_PAGES);
}

/* The program cannot go on until all four steps are over. They take a process and NULL. */
static void checkpoint(void)
{
    static const char *const steps[] = {"cuCheckpointProcessLock", "cuCheckpointProcessCheckpoint",
                                        "cuCheckpointProcessRestore", "cuCheckpointProcessUnlock"};
    touch_few();
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        void *step = NULL;
        cuGetProcAddress_v2(steps[i], &step, CUDA_VERSION, CU_GET_PROC_ADDRESS_DEFAULT, NULL);
        CUresult result =
            step ? ((CUresult(*)(int, void *))step)(getpid(), NULL) : CUDA_ERROR_NOT_FOUND;
        if (result != CUDA_SUCCESS) {
            fprintf(stderr, step ? "%s gave error %d\n" : "the driver has no %s\n", steps[i],
                    result);
            _exit(EXIT_UNSUPPORTED);
        }
    }
}

/* Prints the milliseconds of the median round. */
static void time_rounds(void (*round)(void), uint64_t count)
{
    static uint64_t times[WARM_UP_ROUNDS + MAX_ROUNDS];
    count = min_u64(count, MAX_ROUNDS);
    for (uint64_t i = 0; i < WARM_UP_ROUNDS + count; i++) {
        uint64_t start = clock_now_ns();
        round();
        CHECK(cuStreamSynchronize(NULL));
        times[i] = clock_now_ns() - start;
    }
    printf("%f\n", median(times + WARM_UP_ROUNDS, count) / MILLISECOND);
}

/* Changes every page in every step, and sleeps while the GPU works, so that its calls wait for
 * nothing but pkft. It prints the nanoseconds since `start` and those of the step's calls. */
static void dirty_everything(uint64_t start, uint64_t milliseconds)
{
    touch(bytes / PAGE_BYTES);
    for (uint64_t before, after = 0; after < start + milliseconds * MILLISECOND;) {
        clock_sleep_ns(20 * MILLISECOND);
        before = clock_now_ns();
        CHECK(cuStreamSynchronize(NULL));
        touch(bytes / PAGE_BYTES);
        after = clock_now_ns();
        printf("%ju %ju\n", (uintmax_t)(after - start), (uintmax_t)(after - before));
    }
}

static const struct {
    const char *name;
    void (*round)(void);
} workloads[] = {
    {"copy", copy},       {"gemm", gemm},           {"sort", sort},
    {"decode", decode},   {"few-pages", touch_few}, {"checkpoint", checkpoint},
    {"every-page", NULL},
};

int main(int argc, char **argv)
{
    uint64_t start = clock_now_ns();
    for (size_t i = 0; argc == 4 && i < COUNT_OF(workloads); i++) {
        if (strcmp(argv[1], workloads[i].name) != 0)
            continue;
        uint64_t count = strtoull(argv[3], NULL, 10);
        bytes = strtoull(argv[2], NULL, 10) * KIB;
        gpu_open();
        memory = gpu_allocate(bytes);
        if (workloads[i].round)
            time_rounds(workloads[i].round, count);
        else
            dirty_everything(start, count);
        return 0;
    }
    fprintf(stderr, "usage: workloads NAME KIB ROUNDS, or workloads every-page KIB MILLISECONDS\n");
    return 2;
}
