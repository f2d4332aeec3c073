/* The real driver's entry points, one for each row of the call table. Everything in the shim calls
 * CUDA through `driver`, and so never re-enters its own wrappers. */
#ifndef PKFT_SHIM_DRIVER_DRIVER_H
#define PKFT_SHIM_DRIVER_DRIVER_H

/* Makes cuda.h declare every ABI variant under its exported name, without renaming macros. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaProfiler.h>
#include <stdbool.h>

#include "common/error.h"

enum row {
#define ROW(symbol, version) ROW_##symbol,
#include "shim/driver/table.def"
    ROW_COUNT
};

/* The cuda.h that the table was written from. */
enum {
    TABLE_CUDA_VERSION = 13000
};

const char *row_symbol(enum row row);

typedef void (*entry_point)(void);

/* An entry point that this driver lacks returns CUDA_ERROR_NOT_FOUND. */
extern union driver {
    struct {
#define ROW(symbol, version) __typeof__(symbol) *(symbol);
#include "shim/driver/table.def"
    };
    entry_point rows[ROW_COUNT];
} driver;

/* Fills `driver` if the process has loaded libcuda, and says whether it has. */
bool driver_attach(void);
/* The same, but loads libcuda if need be. `driver` is safe to call afterwards in any case. */
void driver_load(void);

/* Whether code lies in libcuda, which must be attached. */
bool driver_contains(const void *code);

/* libc's dlsym, which the shim's own hides. It is safe before any constructor has run. */
typedef void *(*dlsym_function)(void *handle, const char *name);
dlsym_function real_dlsym(void);

/* Calls the driver for pkft's own purposes: 0, or a negative errno and a description. */
#define DRIVER(error, function, ...) driver_check(driver.function(__VA_ARGS__), #function, error)
int driver_check(CUresult result, const char *function, struct error *error);

/* Brackets pkft's own calls in a context that may not be the thread's current one. */
static inline void driver_enter(CUcontext context)
{
    driver.cuCtxPushCurrent_v2(context);
}

static inline void driver_leave(void)
{
    CUcontext left;
    driver.cuCtxPopCurrent_v2(&left);
}

#endif
