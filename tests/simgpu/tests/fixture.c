/* Helpers for the software GPU's tests. */
#include "tests/simgpu/tests/fixture.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/checksum.h"

CUcontext test_context;
CUmodule test_module;

static bool is_child;

void expect_result(CUresult actual, CUresult wanted, const char *call, int line)
{
    if (actual == wanted)
        return;
    if (is_child) {
        fprintf(stderr, "line %d: %s gave %d, not %d\n", line, call, actual, wanted);
        _exit(1);
    }
    cr_assert_fail("line %d: %s gave %d, not %d, with SIMGPU_SEED=%s", line, call, actual, wanted,
                   getenv("SIMGPU_SEED"));
}

const char *built_path(const char *relative)
{
    static char path[PATH_MAX];
    const char *root = getenv("TEST_BUILDDIR");
    snprintf(path, sizeof path, "%s/%s", root ? root : ".", relative);
    return path;
}

void gpu_open(void)
{
    char seed[24];
    snprintf(seed, sizeof seed, "%" PRIu32, (uint32_t)checksum_word(clock_wall_ns(), 0));
    setenv("SIMGPU_SEED", seed, 0);
    OK(cuInit(0));
    OK(cuCtxCreate(&test_context, NULL, 0, 0));
    OK(cuModuleLoad(&test_module, built_path("tests/simgpu/tests/kernels.ptx")));
}

CUfunction kernel(const char *name)
{
    CUfunction function;
    OK(cuModuleGetFunction(&function, test_module, name));
    OK(cuFuncLoad(function));
    return function;
}

CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUstream stream,
                CUdeviceptr first, CUdeviceptr second, unsigned number)
{
    void *arguments[] = {&first, &second, &number};
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, NULL);
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUdeviceptr zeroed_device_words(size_t count)
{
    CUdeviceptr words;
    OK(cuMemAlloc(&words, count * sizeof(unsigned)));
    OK(cuMemsetD32(words, 0, count));
    OK(cuStreamSynchronize(NULL));
    return words;
}

volatile unsigned *zeroed_host_words(size_t count)
{
    unsigned *words;
    OK(cuMemHostAlloc((void **)&words, count * sizeof *words, CU_MEMHOSTALLOC_DEVICEMAP));
    for (size_t i = 0; i < count; i++)
        words[i] = 0;
    return words;
}

unsigned device_word(CUdeviceptr words, size_t index)
{
    unsigned word;
    OK(cuMemcpyDtoH(&word, words + index * sizeof word, sizeof word));
    return word;
}

void await_word(const volatile unsigned *word, unsigned value)
{
    /* Pairs with the release of held stores, or of a callback. */
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value)
        clock_sleep_ns(20 * MICROSECOND);
}

void let_time_pass(void)
{
    clock_sleep_ns(40 * MILLISECOND);
}

struct hold hold_prepare(void)
{
    return (struct hold){zeroed_host_words(1), zeroed_host_words(1024), kernel("hold")};
}

void hold_start(const struct hold *hold, CUstream stream)
{
    OK(launch(hold->function, 1, 32, stream, (CUdeviceptr)hold->release, (CUdeviceptr)hold->started,
              0));
    await_word(hold->started, 1);
}

void hold_release(const struct hold *hold)
{
    *hold->release = 1;
}

struct later {
    const struct hold *hold;
    bool is_released;
};

static void *release_later(void *argument)
{
    struct later *later = argument;
    let_time_pass();
    /* Before the hold ends; pairs with the load in outlasts(). */
    __atomic_store_n(&later->is_released, true, __ATOMIC_SEQ_CST);
    hold_release(later->hold);
    return NULL;
}

bool outlasts(const struct hold *hold, void (*action)(void))
{
    struct later later = {hold, false};
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, release_later, &later), 0);
    action();
    bool was_released = __atomic_load_n(&later.is_released, __ATOMIC_SEQ_CST);
    pthread_join(thread, NULL);
    return was_released;
}

void map_memory(CUdeviceptr address, size_t bytes)
{
    CUmemGenericAllocationHandle physical;
    OK(cuMemCreate(&physical, bytes, &on_device, 0));
    OK(cuMemMap(address, bytes, 0, physical, 0));
    OK(cuMemRelease(physical));
}

CUresult allow(CUdeviceptr address, size_t bytes, CUmemAccess_flags flags)
{
    return cuMemSetAccess(address, bytes, &(CUmemAccessDesc){on_device.location, flags}, 1);
}

int run_in_child(void (*body)(void), struct buffer *output)
{
    int ends[2], status;
    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        is_child = true;
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        body();
        _exit(0);
    }
    close(ends[1]);
    *output = (struct buffer){0};
    cr_assert_eq(buffer_read_fd(output, ends[0]), 0);
    close(ends[0]);
    cr_assert_eq(waitpid(child, &status, 0), child);
    return status;
}

pid_t start_child(void (*body)(void))
{
    pid_t child = fork();
    if (child == 0) {
        is_child = true;
        body();
        _exit(0);
    }
    return child;
}
