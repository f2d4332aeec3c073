/* A libcuda.so.1 that executes nothing. It prints each call with its arguments and refuses it, that
 * for a private table too; only cuInit, cuDriverGetVersion and cuGetProcAddress succeed. With
 * LOGGING_DRIVER_IS_NEWER it is a later release, with one more function and one more ABI. */

/* Makes cuda.h declare every ABI under its own name. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
#define __CUDA_API_VERSION_INTERNAL
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/e2e/runtime/logging_driver.h"
#include "tests/e2e/runtime/neighbour.h"

enum {
    NEWER_VERSION = CUDA_VERSION + 10
};

static struct receipt receipts[8192];
static size_t receipt_count;
static void **unread_slot;

/* Whoever stands between the asker and the driver has had its say by the time of the next call. */
static void complete_receipt(void)
{
    if (unread_slot)
        receipts[receipt_count - 1].received = *unread_slot;
    unread_slot = NULL;
}

const struct receipt *logging_receipt(size_t nth)
{
    complete_receipt();
    return nth < receipt_count ? &receipts[nth] : NULL;
}

CUresult logging_refuse(const char *symbol, ...)
{
    complete_receipt();
    char line[1024];
    size_t length = 0;
    va_list arguments;
    va_start(arguments, symbol);
    for (const unsigned char *bytes; (bytes = va_arg(arguments, const unsigned char *));) {
        line[length++] = ' ';
        for (size_t left = va_arg(arguments, size_t); left > 0; left--)
            length +=
                (size_t)snprintf(line + length, sizeof line - length, "%02x", bytes[left - 1]);
    }
    va_end(arguments);
    dprintf(STDOUT_FILENO, "call %s%.*s\n", symbol, (int)length, line);
    return CUDA_ERROR_NOT_SUPPORTED;
}

EXPORTED CUresult cuFutureCall(void);
CUresult cuFutureCall(void)
{
    return logging_refuse(__func__, NULL);
}

/* It takes what cuLaunchKernel takes, so that the probe can fill registers and stack. */
EXPORTED __typeof__(cuLaunchKernel) cuLaunchKernel_v2;
CUresult cuLaunchKernel_v2(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z,
                           unsigned shared_bytes, CUstream stream, void **parameters, void **extra)
{
    logging_refuse(__func__, NULL);
    return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                          stream, parameters, extra);
}

static const struct variant newer_variants[] = {
    {"cuFutureCall", "cuFutureCall", cuFutureCall, NEWER_VERSION, false},
    {"cuLaunchKernel", "cuLaunchKernel_v2", cuLaunchKernel_v2, NEWER_VERSION, false},
    {0},
};

static int own_version(void)
{
    return getenv("LOGGING_DRIVER_IS_NEWER") ? NEWER_VERSION : CUDA_VERSION;
}

CUresult cuInit(unsigned Flags)
{
    logging_refuse(__func__, &Flags, sizeof Flags, NULL);
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    logging_refuse(__func__, &driverVersion, sizeof driverVersion, NULL);
    *driverVersion = own_version();
    return CUDA_SUCCESS;
}

/* The newest that the version allows, among the variants for one kind of default stream. */
static const struct variant *newest(const struct variant *list, const char *name, int version,
                                    bool is_per_thread)
{
    const struct variant *best = NULL;
    for (const struct variant *each = list; each->name; each++)
        if (each->is_per_thread == is_per_thread && each->version <= version &&
            strcmp(each->name, name) == 0 && (!best || each->version > best->version))
            best = each;
    return best;
}

/* As cuda.h says, a name without a per-thread variant gives its plain one. */
static const struct variant *choose(const char *name, int version, cuuint64_t flags)
{
    const struct variant *found = NULL;
    if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        found = newest(logging_variants, name, version, true);
    return found ?: newest(newer_variants, name, version, false) ?: newest(logging_variants, name, version, false);
}

static CUresult look_up(const char *name, void **slot, int version, cuuint64_t flags)
{
    complete_receipt();
    if (version > own_version() || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    const struct variant *variant = choose(name, version, flags);
    *slot = variant ? variant->address : NULL;

    assert(receipt_count < COUNT_OF(receipts));
    struct receipt *receipt = &receipts[receipt_count++];
    *receipt = (struct receipt){
        .version = version, .flags = flags, .answer = variant ? variant->symbol : NULL};
    snprintf(receipt->name, sizeof receipt->name, "%s", name);
    unread_slot = slot;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags)
{
    return look_up(symbol, pfn, cudaVersion, flags) ?: *pfn ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus)
{
    CUresult result = look_up(symbol, pfn, cudaVersion, flags);
    if (result == CUDA_SUCCESS && symbolStatus)
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS
                        : choose(symbol, own_version(), flags)
                            ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                            : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return result;
}

void find_from_here(void *handle, const char *name, void **found)
{
    *found = dlsym(handle, name);
}
