/* Finds the fatbins in an executable, a shared library or an object file. */
#ifndef PKFT_PTXREWRITE_HOST_FILE_H
#define PKFT_PTXREWRITE_HOST_FILE_H

#include "ptxrewrite/image.h"

struct host_fatbin {
    const char *section;
    uint64_t offset; /* in the file */
    struct image image;
};

/* Points into the bytes that it was opened on. */
struct host_file {
    ARRAY(struct host_fatbin) fatbins;
};

/* Whether this is an ELF file for something other than a GPU. */
bool host_file_is(const void *bytes, size_t length);

/* 0, -EBADMSG or -ENOMEM. Release the file whatever the result. */
int host_file_open(struct host_file *file, char *bytes, size_t length, struct error *error);
void host_file_release(struct host_file *file);

#endif
