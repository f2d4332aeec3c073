/* What the logging driver shares with its generated functions, and offers to the probe. */
#ifndef PKFT_TESTS_E2E_RUNTIME_LOGGING_DRIVER_H
#define PKFT_TESTS_E2E_RUNTIME_LOGGING_DRIVER_H

#include <cuda.h>
#include <stdbool.h>

#include "tests/e2e/runtime/place.h"

#define CHECK_TYPE(symbol, pointer_type)                                                           \
    _Static_assert(__builtin_types_compatible_p(__typeof__(&(symbol)), pointer_type), #symbol)

struct variant {
    const char *name, *symbol;
    void *address;
    int version;
    bool is_per_thread;
};

/* Ends with a null name. */
extern const struct variant logging_variants[];

/* Logs a call. The address and size of each argument follow, and then NULL. */
CUresult logging_refuse(const char *symbol, ...);

/* One use of cuGetProcAddress. */
struct receipt {
    char name[64];
    int version;
    cuuint64_t flags;
    const char *answer; /* the symbol that the driver gave, or NULL */
    void *received;     /* what the asker was left holding */
};

/* The nth look-up of the process, or NULL. */
EXPORTED const struct receipt *logging_receipt(size_t nth);

#endif
