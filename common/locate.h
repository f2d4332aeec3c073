/* The outermost headers of a CUDA image, which are all that is needed to tell its length. */
#ifndef PKFT_COMMON_LOCATE_H
#define PKFT_COMMON_LOCATE_H

#include <stddef.h>
#include <stdint.h>

#define FATBIN_MAGIC UINT32_C(0xBA55ED50)
#define FATBIN_WRAPPER_MAGIC UINT32_C(0x466243B1)

struct fatbin_wrapper {
    uint32_t magic, version;
    const void *fatbin, *unused;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entry_bytes;
};

/* For an image in this process's memory, as cuModuleLoadData gets it: follows a fatbin's wrapper,
 * and returns where the image starts and how long its own headers say that it is. */
const void *image_locate(const void *pointer, size_t *length);

#endif
