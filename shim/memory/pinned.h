/* The registry of the program's page-locked host memory, which the GPU can reach. */
#ifndef PKFT_SHIM_MEMORY_PINNED_H
#define PKFT_SHIM_MEMORY_PINNED_H

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"
#include "common/ranges.h"
#include "shim/driver/driver.h"

struct pinned_buffer {
    uint64_t host, device; /* its two addresses, which may differ */
    uint64_t length;
    CUcontext context;
    bool is_downloaded_to; /* an asynchronous copy has filled it */
};

struct pinned {
    ARRAY(struct pinned_buffer) buffers;
    struct ranges addresses; /* both addresses of every buffer, for a quick "no" */
};

/* 0 or -ENOMEM. */
int pinned_add(struct pinned *pinned, struct pinned_buffer buffer);
void pinned_remove(struct pinned *pinned, const struct pinned_buffer *buffer);

/* The buffer that holds a host or device address, or NULL. */
struct pinned_buffer *pinned_find(const struct pinned *pinned, uint64_t address);

#endif
