/* What the parts of the software GPU's libcudart share: the way into the driver, the thread's
 * context and its last error. The runtime's error codes, handles and flags equal the driver's. */
#ifndef PKFT_TESTS_SIMGPU_CUDART_RUNTIME_H
#define PKFT_TESTS_SIMGPU_CUDART_RUNTIME_H

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <cudaTypedefs.h>
#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* An entry is NULL where the driver lacks it. */
struct driver {
#define CALL(name, version) PFN_##name##_v##version name##_entry;
#define STREAM_CALL(name, version, per_thread_version) PFN_##name##_v##version name##_entry;
#include "tests/simgpu/cudart/calls.def"
#undef CALL
#undef STREAM_CALL
};

/* Whether this thread's call came through a _ptds or _ptsz export. */
extern __thread bool is_per_thread_call;

/* The entry points for this thread's call, once the driver is loaded. */
const struct driver *driver_entries(void);
cudaError_t driver_load(void);
/* The same, and initialises it. */
cudaError_t driver_start(void);
/* The same, and makes a primary context current if the thread has no context. */
cudaError_t context_enter(void);

/* Returns `error`, and keeps a failure for cudaGetLastError(). */
cudaError_t error_keep(cudaError_t error);

#define TRY(expression)                                                                            \
    do {                                                                                           \
        cudaError_t failure_ = (expression);                                                       \
        if (failure_ != cudaSuccess) {                                                             \
            error_keep(failure_);                                                                  \
            return failure_;                                                                       \
        }                                                                                          \
    } while (0)

static inline cudaError_t valid_if(bool condition)
{
    return condition ? cudaSuccess : cudaErrorInvalidValue;
}

/* The name is pasted at once, before cuda.h's macros can add a suffix to it. */
#define DRIVER(name, ...) CALL_AFTER(driver_start(), name##_entry, __VA_ARGS__)
#define IN_CONTEXT(name, ...) CALL_AFTER(context_enter(), name##_entry, __VA_ARGS__)
#define CALL_AFTER(preparation, entry, ...)                                                        \
    error_keep((preparation)                                                                       \
                   ?: driver_entries()->entry ? (cudaError_t)driver_entries()->entry(__VA_ARGS__)  \
                                              : cudaErrorCallRequiresNewerDriver)

#endif
