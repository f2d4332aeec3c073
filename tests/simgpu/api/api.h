/* Declares the implementation of each call in calls.def, with the type that cuda.h gives the call.
 * Unless a call needs NOTHING, its implementation runs under the driver's lock.
 * Include this before anything else that includes cuda.h. */
#ifndef PKFT_SIMGPU_API_H
#define PKFT_SIMGPU_API_H

/* Has cuda.h declare every ABI variant under its exported name, and rename nothing. */
#define __CUDA_API_VERSION_INTERNAL /* NOLINT(bugprone-reserved-identifier) */
#include <cuda.h>
#include <cudaProfiler.h>
#include <stdbool.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CALL(name, abi, since, needs, implementation, ...) __typeof__(name##abi) implementation;
#define PTDS CALL
#define PTSZ CALL
#include "tests/simgpu/api/calls.def"
#undef CALL
#undef PTDS
#undef PTSZ

/* Returns a failure to the caller. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried_ = (call);                                                                  \
        if (tried_ != CUDA_SUCCESS)                                                                \
            return tried_;                                                                         \
    } while (0)

/* Stores a call's answer through the program's pointer, and gives the call's result. */
#define ANSWER(pointer, value)                                                                     \
    ((pointer) ? (*(pointer) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

static inline CUresult valid_if(bool condition)
{
    return condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

#endif
