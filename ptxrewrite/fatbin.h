/* NVIDIA's container of several builds of one module: a header, then entries that each have a
 * header of their own and a payload. Programs built by nvcc point at it through a wrapper. */
#ifndef PKFT_PTXREWRITE_FATBIN_H
#define PKFT_PTXREWRITE_FATBIN_H

#include "ptxrewrite/image.h"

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

/* Adds each entry to the image's parts. 0, -EBADMSG or -ENOMEM. */
int fatbin_list_parts(struct image *image, const void *bytes, size_t length, struct error *error);

#endif
