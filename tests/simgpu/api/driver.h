/* The driver's life in a process, and the checks with which every call begins. */
#ifndef PKFT_SIMGPU_DRIVER_H
#define PKFT_SIMGPU_DRIVER_H

#include "tests/simgpu/api/api.h"

/* Each includes those before it. */
enum needs {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_HEALTH, /* no sticky error; waits for the current context's lock */
    NEEDS_CONTEXT,
    /* May be added to one of those: a call that a stream capture can forbid. */
    UNSAFE = 4
};

/* After a success, call_leave() must follow. It returns `result`. */
CUresult call_enter(const char *name, enum needs needs, bool is_per_thread);
CUresult call_leave(enum needs needs, CUresult result);
/* Whether the null stream means the calling thread's own in this call. */
bool call_is_per_thread(void);

CUresult device_check(CUdevice device);
/* From a device's number in the machine; fails if this process cannot see it. */
CUresult device_of_physical(int physical, CUdevice *device);

#endif
