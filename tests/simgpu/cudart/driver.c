/* Finds the driver as NVIDIA's runtime does: dlopen, one dlsym, and then cuGetProcAddress by name,
 * ABI version and default stream. A preloaded library's exports never see these calls. */
#include <dlfcn.h>
#include <pthread.h>

#include "tests/simgpu/cudart/runtime.h"

__thread bool is_per_thread_call;

static struct driver legacy, per_thread;
static cudaError_t load_result = cudaErrorInsufficientDriver, start_result;
static PFN_cuGetProcAddress_v12000 get_address;

static void *look_up(const char *name, int version, cuuint64_t flags)
{
    void *address = NULL;
    return get_address(name, &address, version, flags, NULL) == CUDA_SUCCESS ? address : NULL;
}

static void look_up_all(void)
{
#define CALL(name, version)                                                                        \
    legacy.name##_entry = per_thread.name##_entry =                                                \
        look_up(#name, version, CU_GET_PROC_ADDRESS_DEFAULT);
#define STREAM_CALL(name, version, per_thread_version)                                             \
    legacy.name##_entry = look_up(#name, version, CU_GET_PROC_ADDRESS_DEFAULT);                    \
    per_thread.name##_entry =                                                                      \
        look_up(#name, per_thread_version, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
#include "tests/simgpu/cudart/calls.def"
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    get_address = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!get_address)
        return;
    look_up_all();
    if (legacy.cuInit_entry)
        load_result = cudaSuccess;
}

cudaError_t driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_result;
}

static void start(void)
{
    start_result = driver_load() ?: (cudaError_t)legacy.cuInit_entry(0);
}

cudaError_t driver_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return start_result;
}

const struct driver *driver_entries(void)
{
    return is_per_thread_call ? &per_thread : &legacy;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    TRY(valid_if(driverVersion));
    *driverVersion = 0; /* the answer where there is no driver */
    if (driver_load() != cudaSuccess)
        return cudaSuccess;
    return CALL_AFTER(cudaSuccess, cuDriverGetVersion_entry, driverVersion);
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    TRY(valid_if(runtimeVersion));
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}
