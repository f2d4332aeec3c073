/* The current device, which is that of the thread's context. A thread without one gets a primary
 * context when it first needs it. */
#include <pthread.h>

#include "tests/simgpu/cudart/runtime.h"

enum {
    MOST_DEVICES = 64
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[MOST_DEVICES];
static __thread int chosen_device;

static cudaError_t retain_primary(int device, CUcontext *context)
{
    TRY(device >= 0 && device < MOST_DEVICES ? cudaSuccess : cudaErrorInvalidDevice);
    pthread_mutex_lock(&lock);
    cudaError_t result = primaries[device]
                             ? cudaSuccess
                             : DRIVER(cuDevicePrimaryCtxRetain, &primaries[device], device);
    *context = primaries[device];
    pthread_mutex_unlock(&lock);
    return result;
}

cudaError_t cudaSetDevice(int device)
{
    CUcontext context;
    TRY(retain_primary(device, &context));
    TRY(DRIVER(cuCtxSetCurrent, context));
    chosen_device = device;
    return cudaSuccess;
}

cudaError_t context_enter(void)
{
    CUcontext context = NULL;
    TRY(DRIVER(cuCtxGetCurrent, &context));
    return context ? cudaSuccess : cudaSetDevice(chosen_device);
}

cudaError_t cudaGetDevice(int *device)
{
    CUcontext context = NULL;
    TRY(valid_if(device));
    TRY(DRIVER(cuCtxGetCurrent, &context));
    *device = chosen_device;
    return context ? DRIVER(cuCtxGetDevice, device, context) : cudaSuccess;
}

cudaError_t cudaDeviceReset(void)
{
    int device;
    TRY(cudaGetDevice(&device));
    pthread_mutex_lock(&lock);
    bool was_retained = primaries[device] != NULL;
    primaries[device] = NULL;
    pthread_mutex_unlock(&lock);

    TRY(DRIVER(cuCtxSetCurrent, NULL));
    if (was_retained)
        TRY(DRIVER(cuDevicePrimaryCtxRelease, device));
    return DRIVER(cuDevicePrimaryCtxReset, device);
}

cudaError_t cudaDeviceSynchronize(void)
{
    return IN_CONTEXT(cuCtxSynchronize, NULL);
}

cudaError_t cudaDeviceGetLimit(size_t *pValue, enum cudaLimit limit)
{
    return IN_CONTEXT(cuCtxGetLimit, pValue, (CUlimit)limit);
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    return IN_CONTEXT(cuCtxSetLimit, (CUlimit)limit, value);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    return IN_CONTEXT(cuCtxGetStreamPriorityRange, leastPriority, greatestPriority);
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags)
{
    CUcontext peer;
    TRY(retain_primary(peerDevice, &peer));
    return IN_CONTEXT(cuCtxEnablePeerAccess, peer, flags);
}
