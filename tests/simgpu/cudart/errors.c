/* Each thread's last error, and the names of the errors that the software GPU can give. */
#include "common/util.h"
#include "tests/simgpu/cudart/runtime.h"

static __thread cudaError_t last_error;

#define DESCRIBE(code, text)                                                                       \
    {                                                                                              \
        code, #code, text                                                                          \
    }
static const struct description {
    cudaError_t code;
    const char *name, *text;
} descriptions[] = {
    DESCRIBE(cudaSuccess, "no error"),
    DESCRIBE(cudaErrorInvalidValue, "an argument is not valid"),
    DESCRIBE(cudaErrorMemoryAllocation, "out of memory"),
    DESCRIBE(cudaErrorInitializationError, "the driver cannot be initialised"),
    DESCRIBE(cudaErrorCudartUnloading, "the process is exiting"),
    DESCRIBE(cudaErrorInvalidSymbol, "no such device variable"),
    DESCRIBE(cudaErrorInvalidMemcpyDirection, "the direction of the copy is not valid"),
    DESCRIBE(cudaErrorInsufficientDriver, "no usable driver was found"),
    DESCRIBE(cudaErrorCallRequiresNewerDriver, "the driver lacks a function that this call needs"),
    DESCRIBE(cudaErrorMissingConfiguration, "a kernel was called without <<<>>>"),
    DESCRIBE(cudaErrorInvalidDeviceFunction, "no such kernel"),
    DESCRIBE(cudaErrorNoDevice, "there is no GPU"),
    DESCRIBE(cudaErrorInvalidDevice, "no such device"),
    DESCRIBE(cudaErrorInvalidKernelImage, "the device code is not valid"),
    DESCRIBE(cudaErrorDeviceUninitialized, "the context is not valid"),
    DESCRIBE(cudaErrorMapBufferObjectFailed, "the memory cannot be mapped"),
    DESCRIBE(cudaErrorNoKernelImageForDevice, "there is no device code for this GPU"),
    DESCRIBE(cudaErrorECCUncorrectable, "the memory has an uncorrectable error"),
    DESCRIBE(cudaErrorUnsupportedLimit, "the device has no such limit"),
    DESCRIBE(cudaErrorPeerAccessUnsupported, "these devices cannot reach each other"),
    DESCRIBE(cudaErrorInvalidPtx, "the PTX does not compile"),
    DESCRIBE(cudaErrorUnsupportedPtxVersion, "the PTX is too new"),
    DESCRIBE(cudaErrorFileNotFound, "no such file"),
    DESCRIBE(cudaErrorOperatingSystem, "a system call failed"),
    DESCRIBE(cudaErrorInvalidResourceHandle, "a handle is not valid"),
    DESCRIBE(cudaErrorIllegalState, "the object is in the wrong state"),
    DESCRIBE(cudaErrorSymbolNotFound, "the device code has no such name"),
    DESCRIBE(cudaErrorNotReady, "the work has not finished"),
    DESCRIBE(cudaErrorIllegalAddress, "a kernel used an illegal address"),
    DESCRIBE(cudaErrorLaunchOutOfResources, "the block needs too many resources"),
    DESCRIBE(cudaErrorLaunchTimeout, "a kernel ran for too long"),
    DESCRIBE(cudaErrorPeerAccessAlreadyEnabled, "peer access is already on"),
    DESCRIBE(cudaErrorPeerAccessNotEnabled, "peer access is off"),
    DESCRIBE(cudaErrorContextIsDestroyed, "the context has been destroyed"),
    DESCRIBE(cudaErrorAssert, "an assertion failed in a kernel"),
    DESCRIBE(cudaErrorHostMemoryAlreadyRegistered, "the memory is already registered"),
    DESCRIBE(cudaErrorHostMemoryNotRegistered, "the memory is not registered"),
    DESCRIBE(cudaErrorHardwareStackError, "a kernel's stack overflowed"),
    DESCRIBE(cudaErrorIllegalInstruction, "a kernel met an illegal instruction"),
    DESCRIBE(cudaErrorMisalignedAddress, "a kernel used a misaligned address"),
    DESCRIBE(cudaErrorInvalidAddressSpace, "a kernel used an address in the wrong space"),
    DESCRIBE(cudaErrorInvalidPc, "a kernel jumped to where there is no code"),
    DESCRIBE(cudaErrorLaunchFailure, "a kernel failed"),
    DESCRIBE(cudaErrorCooperativeLaunchTooLarge, "the cooperative grid does not fit"),
    DESCRIBE(cudaErrorNotPermitted, "the call is not permitted here"),
    DESCRIBE(cudaErrorNotSupported, "the call is not supported"),
    DESCRIBE(cudaErrorStreamCaptureUnsupported, "the call is not permitted during a capture"),
    DESCRIBE(cudaErrorStreamCaptureInvalidated, "an earlier error spoiled the capture"),
    DESCRIBE(cudaErrorStreamCaptureMerge, "the call would merge two captures"),
    DESCRIBE(cudaErrorStreamCaptureUnmatched, "the capture did not begin in this stream"),
    DESCRIBE(cudaErrorStreamCaptureUnjoined, "a stream has not rejoined the capture"),
    DESCRIBE(cudaErrorStreamCaptureIsolation, "the call would cross the capture's boundary"),
    DESCRIBE(cudaErrorStreamCaptureImplicit, "the legacy stream would depend on a capture"),
    DESCRIBE(cudaErrorCapturedEvent, "the event was recorded in a capture"),
    DESCRIBE(cudaErrorStreamCaptureWrongThread, "another thread began the capture"),
    DESCRIBE(cudaErrorGraphExecUpdateFailure, "the graph differs too much for an update"),
    DESCRIBE(cudaErrorUnknown, "an unknown error"),
};

static struct description describe(cudaError_t error)
{
    for (size_t i = 0; i < COUNT_OF(descriptions); i++)
        if (descriptions[i].code == error)
            return descriptions[i];
    return (struct description){error, "unrecognized error code", "unrecognized error code"};
}

const char *cudaGetErrorName(cudaError_t error)
{
    return describe(error).name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return describe(error).text;
}

cudaError_t error_keep(cudaError_t error)
{
    if (error != cudaSuccess && error != cudaErrorNotReady)
        last_error = error;
    return error;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}
