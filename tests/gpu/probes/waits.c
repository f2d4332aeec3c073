/* Probes of which calls wait for a running kernel that nothing orders them with. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/gpu/probes/mapping.h"

static struct mailbox *box;
static uint64_t started_ns;

static void hold_for(uint64_t limit_ns)
{
    box = hold_start(new_stream(), limit_ns);
    started_ns = clock_now_ns();
}

static _Noreturn void conclude_wait(bool is_assumed)
{
    bool has_waited = hold_has_ended(box);
    conclude(has_waited == is_assumed, "it returned after %.1f ms, %s",
             (double)(clock_now_ns() - started_ns) / MILLISECOND,
             has_waited ? "when the kernel had ended" : "while the kernel ran");
}

/* The call, made while a kernel runs, is assumed to wait for it. */
#define CONCLUDE_WAITS(call) (hold_for(BRIEF_NS), CHECK(call), conclude_wait(true))

static CUresult try_launch(CUfunction kernel, CUstream stream)
{
    void *arguments[] = {&gpu.word, &gpu.word};
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

static CUfunction open_with_unloaded_kernel(void)
{
    CUfunction kernel;
    setenv("CUDA_MODULE_LOADING", "LAZY", 1);
    gpu_open();
    CHECK(cuModuleGetFunction(&kernel, new_module(kernels_ptx), "store"));
    return kernel;
}

PROBE(waits, context_sync, RELIED_ON, "cuCtxSynchronize waits for non-blocking streams too")
{
    gpu_open();
    CONCLUDE_WAITS(cuCtxSynchronize());
}

PROBE(waits, free, FEARED, "cuMemFree waits")
{
    gpu_open();
    CUdeviceptr large = new_words(MIB);
    CONCLUDE_WAITS(cuMemFree(large));
}

PROBE(waits, free_host, FEARED, "cuMemFreeHost waits")
{
    void *pinned;
    gpu_open();
    CHECK(cuMemAllocHost(&pinned, 4 * MIB));
    CONCLUDE_WAITS(cuMemFreeHost(pinned));
}

PROBE(waits, module_load, FEARED, "loading a module waits")
{
    CUmodule module;
    gpu_open();
    CONCLUDE_WAITS(cuModuleLoadData(&module, kernels_ptx));
}

PROBE(waits, module_unload, FEARED, "unloading a module waits")
{
    gpu_open();
    CUmodule module = new_module(kernels_ptx);
    loaded_kernel(module, "store");
    CONCLUDE_WAITS(cuModuleUnload(module));
}

PROBE(waits, first_launch, FEARED, "a function's first launch waits under lazy loading")
{
    CUfunction kernel = open_with_unloaded_kernel();
    CUstream stream = new_stream();
    CONCLUDE_WAITS(try_launch(kernel, stream));
}

PROBE(waits, function_load, FEARED, "cuFuncLoad waits under lazy loading")
{
    CUfunction kernel = open_with_unloaded_kernel();
    CONCLUDE_WAITS(cuFuncLoad(kernel));
}

PROBE(waits, loaded_launch, RELIED_ON, "after cuFuncLoad, a function's first launch does not wait")
{
    CUfunction kernel = open_with_unloaded_kernel();
    CUstream stream = new_stream();
    CHECK(cuFuncLoad(kernel));
    hold_for(AMPLE_NS);
    CHECK(try_launch(kernel, stream));
    conclude_wait(false);
}

PROBE(waits, stack_growth, FEARED, "a launch that needs a larger stack waits")
{
    CUfunction kernel;
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    gpu_open();
    CHECK(cuModuleGetFunction(&kernel, gpu.module, "deep_stack"));
    CUstream stream = new_stream();
    CONCLUDE_WAITS(try_launch(kernel, stream));
}

PROBE(waits, cache_preference, FEARED, "a launch with another cache preference waits")
{
    gpu_open();
    CUstream stream = new_stream();
    CHECK(cuFuncSetCacheConfig(gpu.store, CU_FUNC_CACHE_PREFER_SHARED));
    CONCLUDE_WAITS(try_launch(gpu.store, stream));
}

PROBE(waits, set_limit, FEARED, "cuCtxSetLimit waits")
{
    gpu_open();
    CONCLUDE_WAITS(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2 * KIB));
}

PROBE(waits, register_host, FEARED, "cuMemHostRegister waits")
{
    static _Alignas(PAGE_BYTES) char page[PAGE_BYTES];
    gpu_open();
    CONCLUDE_WAITS(cuMemHostRegister(page, sizeof page, 0));
}

PROBE(waits, unregister_host, FEARED, "cuMemHostUnregister waits")
{
    gpu_open();
    void *page = new_host_page();
    CONCLUDE_WAITS(cuMemHostUnregister(page));
}

PROBE(waits, set_access, FEARED, "cuMemSetAccess waits")
{
    gpu_open();
    CUdeviceptr address = reserve(0, GRANULE_BYTES);
    map(address, GRANULE_BYTES, 0);
    CONCLUDE_WAITS(allow(address, GRANULE_BYTES, 0));
}

PROBE(waits, unmap, FEARED, "cuMemUnmap does not wait")
{
    gpu_open();
    CUdeviceptr address = new_mapping(0);
    hold_for(AMPLE_NS);
    CHECK(cuMemUnmap(address, GRANULE_BYTES));
    conclude_wait(false);
}

PROBE(waits, instantiate, FEARED, "instantiating a graph waits")
{
    CUgraph graph;
    CUgraphExec executable;
    gpu_open();
    CUstream stream = new_stream();
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(try_launch(gpu.store, stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    CONCLUDE_WAITS(cuGraphInstantiate(&executable, graph, 0));
}

PROBE(waits, context_destroy, FEARED, "destroying a context waits")
{
    gpu_open();
    CONCLUDE_WAITS(cuCtxDestroy(gpu.context));
}

PROBE(waits, launch_blocking, FEARED, "under CUDA_LAUNCH_BLOCKING a launch waits for its kernel")
{
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    gpu_open();
    box = hold_prepare();
    started_ns = clock_now_ns();
    launch(gpu.hold, new_stream(), on_device(box), BRIEF_NS);
    conclude_wait(true);
}

PROBE(waits, polls, RELIED_ON,
      "polling streams and events, and asking about a loaded function, do not wait")
{
    const char *name;
    gpu_open();
    CUstream stream = new_stream();
    box = hold_start(stream, AMPLE_NS);
    started_ns = clock_now_ns();
    CUevent event = new_event();
    CHECK(cuEventRecord(event, stream));
    ENSURE(cuEventQuery(event) == CUDA_ERROR_NOT_READY || hold_has_ended(box));
    ENSURE(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY || hold_has_ended(box));
    CHECK(cuFuncGetName(&name, gpu.store));
    resident_blocks(gpu.store, 32);
    conclude_wait(false);
}

static void *synchronise(void *unused)
{
    CHECK(cuCtxSetCurrent(gpu.context));
    CHECK(cuCtxSynchronize());
    return unused;
}

static void *load_code(void *unused)
{
    CHECK(cuCtxSetCurrent(gpu.context));
    loaded_kernel(new_module(kernels_ptx), "store");
    return unused;
}

static void launch_beside(void *(*waiter)(void *), uint64_t limit_ns)
{
    pthread_t thread;
    gpu_open();
    CUstream stream = new_stream();
    hold_for(limit_ns);
    ENSURE(pthread_create(&thread, NULL, waiter, NULL) == 0);
    /* In steps, so that a stall of the whole process uses up only one. */
    for (unsigned step = 0; step < 25; step++)
        clock_sleep_ns(BRIEF_NS / 25);
    started_ns = clock_now_ns();
    CHECK(try_launch(gpu.store, stream));
}

PROBE(waits, loading_locks, FEARED, "a launch waits while another thread waits to load code")
{
    launch_beside(load_code, 2 * BRIEF_NS);
    conclude_wait(true);
}

PROBE(waits, sync_locks_nothing, RELIED_ON,
      "a launch does not wait while another thread is in cuCtxSynchronize")
{
    launch_beside(synchronise, AMPLE_NS);
    conclude_wait(false);
}
