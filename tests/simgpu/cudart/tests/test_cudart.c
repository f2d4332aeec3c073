/* The software GPU's libcudart, called as nvcc's programs call it. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/simgpu/cudart/tests/kernels.h"

#define EXPECT(error, call)                                                                        \
    do {                                                                                           \
        cudaError_t result_ = (call);                                                              \
        cr_assert_eq(result_, error, "%s gave %s", #call, cudaGetErrorName(result_));              \
    } while (0)
#define OK(call) EXPECT(cudaSuccess, call)

__typeof__(cudaMemsetAsync) cudaMemsetAsync_ptsz;

static void use_two_devices(void)
{
    setenv("SIMGPU_DEVICES", "2", 1);
}

TestSuite(cudart, .init = use_two_devices, .timeout = 60);

static int *make_cells(void)
{
    static const int first[4] = {1, 2, 3, 4};
    int *cells;
    OK(cudaMalloc((void **)&cells, sizeof first));
    OK(cudaMemcpy(cells, first, sizeof first, cudaMemcpyHostToDevice));
    return cells;
}

static void expect_cells(const int *cells, int a, int b, int c, int d)
{
    int seen[4], due[4] = {a, b, c, d};
    OK(cudaMemcpy(seen, cells, sizeof seen, cudaMemcpyDefault));
    cr_assert_arr_eq(seen, due, sizeof due, "%d %d %d %d", seen[0], seen[1], seen[2], seen[3]);
}

static int launch_count(void)
{
    int count;
    OK(cudaMemcpyFromSymbol(&count, launches_symbol, sizeof count, 0, cudaMemcpyDeviceToHost));
    return count - 100;
}

Test(cudart, loads_the_driver_at_first_use)
{
    cr_assert_null(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    OK(cudaFree(NULL));
    cr_assert_not_null(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
}

Test(cudart, says_when_there_is_no_device)
{
    int count = 7;
    setenv("SIMGPU_DEVICES", "0", 1);
    EXPECT(cudaErrorNoDevice, cudaGetDeviceCount(&count));
    cr_assert_eq(count, 0);
    launch_scale(1, 0, NULL, NULL);
    EXPECT(cudaErrorNoDevice, cudaGetLastError());
}

Test(cudart, names_every_error_that_the_driver_names)
{
    OK(cudaFree(NULL));
    int (*name_in_driver)(int, const char **) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "cuGetErrorName");
    cr_assert_not_null(name_in_driver);
    const char *name;
    for (int code = 0; code <= cudaErrorUnknown; code++)
        if (name_in_driver(code, &name) == 0)
            cr_expect_str_neq(cudaGetErrorName(code), "unrecognized error code", "%s", name);
}

Test(cudart, launches_in_every_form)
{
    int *cells = make_cells();
    void *arguments[] = {&cells};
    dim3 one = {1, 1, 1};
    launch_scale(4, 0, NULL, cells);
    OK(cudaLaunchKernel(scale_kernel, one, (dim3){3, 1, 1}, arguments, 0, NULL));
    OK(cudaLaunchCooperativeKernel(scale_kernel, one, (dim3){2, 1, 1}, arguments, 0, NULL));
    OK(cudaLaunchKernelExC(&(cudaLaunchConfig_t){.gridDim = one, .blockDim = one}, scale_kernel,
                           arguments));
    expect_cells(cells, 16, 16, 12, 8);
    cr_assert_eq(launch_count(), 4);
}

Test(cudart, keeps_nested_launches_apart)
{
    int *cells = make_cells();
    launch_scale_nested(1, 2, cells);
    expect_cells(cells, 2, 4, 6, 4);
}

Test(cudart, copies_within_a_variable)
{
    int *cells = make_cells(), factor = 5;
    size_t bytes;
    OK(cudaMemcpyToSymbol(factors_symbol, &factor, 4, 4, cudaMemcpyHostToDevice));
    launch_scale(2, 0, NULL, cells);
    expect_cells(cells, 5, 10, 3, 4);
    OK(cudaGetSymbolSize(&bytes, factors_symbol));
    cr_assert_eq(bytes, 8);

    EXPECT(cudaErrorInvalidValue,
           cudaMemcpyToSymbol(factors_symbol, &factor, 4, 5, cudaMemcpyDefault));
    EXPECT(cudaErrorInvalidSymbol,
           cudaMemcpyToSymbol(scale_kernel, &factor, 4, 0, cudaMemcpyDefault));
    EXPECT(cudaErrorInvalidMemcpyDirection,
           cudaMemcpyToSymbol(factors_symbol, &factor, 4, 0, cudaMemcpyDeviceToHost));
}

Test(cudart, copies_and_sets_rows_in_stream_order)
{
    int *cells = make_cells(), *spare, *pinned;
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    OK(cudaMallocHost((void **)&pinned, 16));
    OK(cudaMallocAsync((void **)&spare, 16, stream));
    OK(cudaMemsetAsync(spare, 0xff, 16, stream));
    OK(cudaMemset2DAsync(spare, 8, 0, 4, 1, stream));
    OK(cudaMemcpy2DAsync(spare + 1, 4, cells, 8, 4, 2, cudaMemcpyDeviceToDevice, stream));
    OK(cudaMemcpyAsync(pinned, spare, 16, cudaMemcpyDeviceToHost, stream));
    OK(cudaFreeAsync(spare, stream));
    OK(cudaStreamSynchronize(stream));
    cr_assert_arr_eq(pinned, ((int[]){0, 1, 3, -1}), 16);

    struct cudaPointerAttributes host, device, other;
    OK(cudaPointerGetAttributes(&host, pinned));
    OK(cudaPointerGetAttributes(&device, cells));
    OK(cudaPointerGetAttributes(&other, &stream));
    cr_assert(host.type == cudaMemoryTypeHost && device.type == cudaMemoryTypeDevice &&
              other.type == cudaMemoryTypeUnregistered);
}

Test(cudart, gives_each_device_its_own_variables)
{
    launch_scale(1, 0, NULL, make_cells());
    OK(cudaSetDevice(1));
    cr_assert_eq(launch_count(), 0);
    EXPECT(cudaErrorInvalidDevice, cudaSetDevice(2));
    OK(cudaSetDevice(0));
    cr_assert_eq(launch_count(), 1);
    OK(cudaDeviceReset());
    cr_assert_eq(launch_count(), 0);
}

static void *peek(void *error)
{
    *(cudaError_t *)error = cudaPeekAtLastError();
    return NULL;
}

Test(cudart, keeps_a_threads_last_error_until_it_is_read)
{
    void *memory;
    EXPECT(cudaErrorMemoryAllocation, cudaMalloc(&memory, (size_t)1 << 50));
    OK(cudaDeviceSynchronize());

    pthread_t thread;
    cudaError_t other = cudaErrorUnknown;
    cr_assert_eq(pthread_create(&thread, NULL, peek, &other), 0);
    pthread_join(thread, NULL);
    OK(other);

    EXPECT(cudaErrorMemoryAllocation, cudaPeekAtLastError());
    cr_assert_str_eq(cudaGetErrorName(cudaGetLastError()), "cudaErrorMemoryAllocation");
    OK(cudaGetLastError());
}

Test(cudart, reports_a_fault_at_every_later_call)
{
    launch_scale(1, 0, NULL, NULL);
    EXPECT(cudaErrorIllegalAddress, cudaDeviceSynchronize());
    cudaGetLastError();
    EXPECT(cudaErrorIllegalAddress, cudaStreamSynchronize(NULL));
}

Test(cudart, knows_a_kernels_limits)
{
    struct cudaDeviceProp device;
    struct cudaFuncAttributes kernel;
    int *cells = make_cells(), blocks;
    OK(cudaGetDeviceProperties(&device, 0));
    int shared_bytes = (int)device.sharedMemPerBlockOptin;
    launch_scale(1, (size_t)shared_bytes, NULL, cells);
    EXPECT(cudaErrorInvalidValue, cudaGetLastError());

    OK(cudaFuncSetAttribute(scale_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                            shared_bytes));
    launch_scale(1, (size_t)shared_bytes, NULL, cells);
    expect_cells(cells, 2, 2, 3, 4);
    OK(cudaFuncGetAttributes(&kernel, scale_kernel));
    cr_assert(kernel.maxDynamicSharedSizeBytes == shared_bytes && kernel.ptxVersion == 75);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale_kernel, 32,
                                                     (size_t)shared_bytes));
    cr_assert_eq(blocks, 1);
}

/* The legacy stream cannot be captured, so each call here must have used the thread's own. */
Test(cudart, captures_the_per_thread_stream)
{
    int *cells = make_cells();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    size_t nodes;
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    launch_scale(4, 0, NULL, cells);
    OK(cudaMemsetAsync_ptsz(cells, 0, 4, NULL));
    OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    OK(cudaGraphGetNodes(graph, NULL, &nodes));
    cr_assert_eq(nodes, 2);
    expect_cells(cells, 1, 2, 3, 4);

    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, NULL));
    OK(cudaGraphLaunch(executable, NULL));
    expect_cells(cells, 0, 8, 12, 16);
}

static void await_lock(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
}

Test(cudart, does_not_count_unfinished_work_as_an_error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    pthread_mutex_lock(&lock);
    OK(cudaLaunchHostFunc(NULL, await_lock, &lock));
    OK(cudaEventRecord(event, NULL));
    EXPECT(cudaErrorNotReady, cudaEventQuery(event));
    OK(cudaGetLastError());
    pthread_mutex_unlock(&lock);
    OK(cudaEventSynchronize(event));
    OK(cudaStreamQuery(NULL));
}
