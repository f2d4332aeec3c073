/* The probes' shared steps. Nothing is freed, since every probe has its own short process. */
#include "tests/gpu/probes/rig.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct gpu gpu;

static struct mailbox *last_hold;

void gpu_open_device(CUdevice device)
{
    CHECK(cuInit(0));
    CHECK(cuCtxCreate(&gpu.context, NULL, 0, device));
    gpu.module = new_module(kernels_ptx);
    gpu.hold = loaded_kernel(gpu.module, "hold");
    gpu.store = loaded_kernel(gpu.module, "store");
    gpu.word = new_words(1);
}

void gpu_open(void)
{
    gpu_open_device(0);
}

int attribute(CUdevice_attribute name)
{
    int value;
    CHECK(cuDeviceGetAttribute(&value, name, 0));
    return value;
}

CUmodule new_module(const char *ptx)
{
    CUmodule module;
    CHECK(cuModuleLoadData(&module, ptx));
    return module;
}

CUfunction loaded_kernel(CUmodule module, const char *name)
{
    CUfunction kernel;
    CHECK(cuModuleGetFunction(&kernel, module, name));
    CHECK(cuFuncLoad(kernel));
    return kernel;
}

CUkernel library_kernel(const char *ptx, const char *name)
{
    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, name));
    return kernel;
}

CUstream new_stream(void)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUevent new_event(void)
{
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

void launch_grid(CUfunction kernel, unsigned blocks, unsigned threads, CUstream stream,
                 uint64_t first, uint64_t second)
{
    void *arguments[] = {&first, &second};
    CHECK(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, NULL));
}

void launch(CUfunction kernel, CUstream stream, uint64_t first, uint64_t second)
{
    launch_grid(kernel, 1, 1, stream, first, second);
}

unsigned resident_blocks(CUfunction kernel, unsigned threads)
{
    int blocks;
    CHECK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, (int)threads, 0));
    return (unsigned)(blocks * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
}

CUdeviceptr new_words(size_t count)
{
    CUdeviceptr words;
    CHECK(cuMemAlloc(&words, count * WORD_BYTES));
    CHECK(cuMemsetD8(words, 0, count * WORD_BYTES));
    CHECK(cuStreamSynchronize(CU_STREAM_LEGACY));
    return words;
}

uint64_t read_word(CUdeviceptr address)
{
    uint64_t word;
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

void *new_host_page(void)
{
    void *page = aligned_alloc(PAGE_BYTES, PAGE_BYTES);
    ENSURE(page != NULL);
    memset(page, 0, PAGE_BYTES);
    CHECK(cuMemHostRegister(page, PAGE_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    return page;
}

CUdeviceptr on_device(void *host)
{
    CUdeviceptr address;
    CHECK(cuMemHostGetDevicePointer(&address, host, 0));
    return address;
}

struct mailbox *hold_prepare(void)
{
    _Static_assert(sizeof(struct mailbox) <= PAGE_BYTES, "the mailbox is one page");
    return last_hold = new_host_page();
}

void hold_await_start(const struct mailbox *box)
{
    uint64_t deadline_ns = clock_now_ns() + AMPLE_NS;
    while (!load_acquire(&box->started) && clock_now_ns() < deadline_ns)
        clock_sleep_ns(100 * MICROSECOND);
    ENSURE(load_acquire(&box->started));
}

struct mailbox *hold_start(CUstream stream, uint64_t limit_ns)
{
    struct mailbox *box = hold_prepare();
    launch(gpu.hold, stream, on_device(box), limit_ns);
    hold_await_start(box);
    return box;
}

bool hold_has_ended(const struct mailbox *box)
{
    return load_acquire(&box->ended);
}

void release_holds(void)
{
    if (last_hold)
        store_release(&last_hold->release, 1);
}

bool overtakes(CUstream stream, const struct mailbox *box)
{
    CHECK(cuStreamSynchronize(stream));
    return !hold_has_ended(box);
}

static void *run_action(void *action)
{
    CHECK(cuCtxSetCurrent(gpu.context));
    ((void (*)(void))action)();
    return NULL;
}

void in_other_thread(void (*action)(void))
{
    pthread_t thread;
    ENSURE(pthread_create(&thread, NULL, run_action, (void *)action) == 0);
    pthread_join(thread, NULL);
}
