/* An image that the program gave the driver, kept because the program may free it at once. */
#ifndef PKFT_SHIM_KERNELS_IMAGE_H
#define PKFT_SHIM_KERNELS_IMAGE_H

#include <stdint.h>

#include "shim/driver/driver.h"

struct jit_options {
    unsigned count;
    CUjit_option *names;
    void **values;
};

enum {
    MAX_CODE_OPTIONS = 12
};

struct image {
    const void *bytes;
    size_t length;
    void *copy; /* `bytes`, if they are ours */
    uint64_t id;
    uint64_t load; /* names its latest load: see modules_name_load() */
    unsigned references;
    /* Those of the program's options that shape the code, for the twin to be compiled with. */
    unsigned option_count;
    CUjit_option option_names[MAX_CODE_OPTIONS];
    void *option_values[MAX_CODE_OPTIONS];
};

/* The driver has accepted the image, so its headers are sound. A preserved one is not copied. Each
 * gives NULL if it cannot keep the image. */
struct image *image_keep(const void *data, bool is_preserved);
struct image *image_keep_bytes(const void *bytes, size_t length);
struct image *image_keep_file(const char *path);

void image_add_options(struct image *image, struct jit_options options);

/* Both accept NULL. */
struct image *image_retain(struct image *image);
void image_release(struct image *image);

/* A digest of the bytes; not 0. */
uint64_t image_id(struct image *image);

#endif
