/* Names and descriptions of the results that the software GPU and its usual clients give. */
#include "tests/simgpu/api/api.h"

#include <stddef.h>

#define RESULT(code, text) [code] = {#code, text}

static const struct {
    const char *name, *text;
} results[CUDA_ERROR_UNKNOWN + 1] = {
    RESULT(CUDA_SUCCESS, "no error"),
    RESULT(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    RESULT(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    RESULT(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialized"),
    RESULT(CUDA_ERROR_DEINITIALIZED, "the driver is shutting down"),
    RESULT(CUDA_ERROR_NO_DEVICE, "no CUDA device"),
    RESULT(CUDA_ERROR_INVALID_DEVICE, "no such device"),
    RESULT(CUDA_ERROR_INVALID_IMAGE, "invalid module image"),
    RESULT(CUDA_ERROR_INVALID_CONTEXT, "no valid context"),
    RESULT(CUDA_ERROR_MAP_FAILED, "the memory cannot be mapped"),
    RESULT(CUDA_ERROR_NO_BINARY_FOR_GPU, "the image has no code for this device"),
    RESULT(CUDA_ERROR_ECC_UNCORRECTABLE, "uncorrectable memory error"),
    RESULT(CUDA_ERROR_UNSUPPORTED_LIMIT, "the device has no such limit"),
    RESULT(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "the devices cannot reach each other"),
    RESULT(CUDA_ERROR_INVALID_PTX, "invalid PTX"),
    RESULT(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    RESULT(CUDA_ERROR_FILE_NOT_FOUND, "no such file"),
    RESULT(CUDA_ERROR_OPERATING_SYSTEM, "a system call failed"),
    RESULT(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    RESULT(CUDA_ERROR_ILLEGAL_STATE, "not allowed in this state"),
    RESULT(CUDA_ERROR_NOT_FOUND, "no such name"),
    RESULT(CUDA_ERROR_NOT_READY, "the work is not done yet"),
    RESULT(CUDA_ERROR_ILLEGAL_ADDRESS, "the device touched an illegal address"),
    RESULT(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the block needs too many resources"),
    RESULT(CUDA_ERROR_LAUNCH_TIMEOUT, "the watchdog ended a kernel"),
    RESULT(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been destroyed"),
    RESULT(CUDA_ERROR_ASSERT, "an assertion failed on the device"),
    RESULT(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the host memory is registered already"),
    RESULT(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the host memory is not registered"),
    RESULT(CUDA_ERROR_HARDWARE_STACK_ERROR, "the device's stack overflowed"),
    RESULT(CUDA_ERROR_ILLEGAL_INSTRUCTION, "illegal instruction on the device"),
    RESULT(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address on the device"),
    RESULT(CUDA_ERROR_INVALID_ADDRESS_SPACE, "an address is in the wrong state space"),
    RESULT(CUDA_ERROR_INVALID_PC, "invalid program counter on the device"),
    RESULT(CUDA_ERROR_LAUNCH_FAILED, "a kernel failed"),
    RESULT(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
           "the cooperative grid does not fit on the device"),
    RESULT(CUDA_ERROR_NOT_PERMITTED, "not permitted"),
    RESULT(CUDA_ERROR_NOT_SUPPORTED, "not supported by the simulated GPU"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted while a stream is being captured"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures cannot be merged"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream has not rejoined the capture"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a capture cannot wait for work outside it"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capture"),
    RESULT(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"),
    RESULT(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph differs too much for an update"),
    RESULT(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is enabled already"),
    RESULT(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access is not enabled"),
    RESULT(CUDA_ERROR_UNKNOWN, "unknown error"),
};

CUresult api_error_name(CUresult result, const char **name)
{
    TRY(ANSWER(name, (unsigned)result <= CUDA_ERROR_UNKNOWN ? results[result].name : NULL));
    return valid_if(*name);
}

CUresult api_error_string(CUresult result, const char **text)
{
    TRY(ANSWER(text, (unsigned)result <= CUDA_ERROR_UNKNOWN ? results[result].text : NULL));
    return valid_if(*text);
}
