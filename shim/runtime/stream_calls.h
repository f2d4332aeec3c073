/* Stream captures. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_STREAM_CALLS_H
#define PKFT_SHIM_RUNTIME_STREAM_CALLS_H

#include "shim/driver/driver.h"

/* Work on such a stream only builds a graph, which pkft reads when it is instantiated. */
bool stream_is_capturing(CUstream stream);

/* A capture ends with its context. */
void captures_forget_context(CUcontext handle);

#endif
