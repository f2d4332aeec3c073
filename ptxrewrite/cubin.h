/* What a cubin, the ELF file of machine code that ptxas writes, says about its kernels and about
 * how it was made. The machine code itself is never read. */
#ifndef PKFT_PTXREWRITE_CUBIN_H
#define PKFT_PTXREWRITE_CUBIN_H

#include "ptxrewrite/bytes.h"
#include "ptxrewrite/image.h"
#include "ptxrewrite/syntax.h"

struct cubin_kernel {
    const char *name;
    uint32_t parameter_count;
    struct ptx_parameter_slot *parameters;
};

struct cubin {
    ARRAY(struct cubin_kernel) kernels;
    ARRAY(const char *) variables; /* in global memory, or declared and not defined */
    ARRAY(const char *) externals; /* functions that are called and not defined */
    uint32_t source_architecture;  /* the .target of its PTX, or 0 where it does not say */
    const char *options;           /* given to ptxas; NULL if unrecorded, or if it was linked */
    /* With -lineinfo: the PTX, and DWARF's tables from instructions to its lines and to the places
     * that its .loc directives named. */
    struct bytes ptx_lines, ptx_line_table, source_line_table;

    struct buffer file; /* which the strings and bytes above point into */
    struct Elf *elf;
};

/* Reads only the file's header. 0 or -EBADMSG. */
int cubin_architecture(struct bytes file, uint32_t *architecture, struct error *error);

/* 0, -EBADMSG or -ENOMEM. Release the cubin whatever the result. */
int cubin_open(struct cubin *cubin, const struct image_part *part, struct error *error);
void cubin_release(struct cubin *cubin);

/* Fills an empty buffer with the embedded text, whose lines keep their numbers. 0, -ENOENT or
 * -ENOMEM. See provenance.h before trusting it. */
int cubin_embedded_ptx(const struct cubin *cubin, struct buffer *out, struct error *error);

#endif
