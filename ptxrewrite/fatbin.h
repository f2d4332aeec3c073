/* NVIDIA's container of several builds of one module: a header, then entries that each have a
 * header of their own and a payload. Programs built by nvcc point at it through a wrapper. */
#ifndef PKFT_PTXREWRITE_FATBIN_H
#define PKFT_PTXREWRITE_FATBIN_H

#include "ptxrewrite/image.h"

/* Adds each entry to the image's parts. 0, -EBADMSG or -ENOMEM. */
int fatbin_list_parts(struct image *image, const void *bytes, size_t length, struct error *error);

#endif
