/* What a cubin, the ELF file of machine code that ptxas writes, says about its kernels and about
 * how it was made. The machine code itself is never read. */
#ifndef PKFT_PTXREWRITE_CUBIN_H
#define PKFT_PTXREWRITE_CUBIN_H

#include "ptxrewrite/bytes.h"
#include "ptxrewrite/image.h"
#include "ptxrewrite/syntax.h"

struct cubin_kernel {
    const char *name;
    uint32_t symbol;
    uint32_t parameter_count;
    struct ptx_parameter_slot *parameters;
};

struct cubin_section {
    uint32_t code;           /* itself, or the code whose constants it holds; otherwise 0 */
    bool is_loaded;          /* into the GPU */
    bool holds_variables;    /* in global memory, or in the program's bank of constants */
    bool is_constant;        /* that bank */
    bool is_relocation_base; /* some relocation names the section, not a symbol in it */
};

enum cubin_symbol_kind {
    CUBIN_OTHER,
    CUBIN_FUNCTION, /* kernels too */
    CUBIN_EXTERNAL, /* a function that is not defined */
    CUBIN_VARIABLE,
    CUBIN_SECTION,
};

struct cubin_symbol {
    const char *name;
    enum cubin_symbol_kind kind;
    uint32_t section;
    uint64_t offset, bytes;
    bool is_constant, is_managed;
    bool is_exposed; /* a function whose address is taken */
    bool calls_through_pointers;
};

/* The loader puts a symbol's address at this place in a loaded section. */
struct cubin_relocation {
    uint32_t section, symbol, type;
    uint64_t offset;
};

struct cubin_call {
    uint32_t caller, callee; /* symbols */
};

/* Every index of a symbol or a section is within its array. */
struct cubin {
    ARRAY(struct cubin_kernel) kernels;
    ARRAY(struct cubin_section) sections;
    ARRAY(struct cubin_symbol) symbols;
    ARRAY(struct cubin_relocation) relocations;
    ARRAY(struct cubin_call) calls;
    uint32_t source_architecture; /* the .target of its PTX, or 0 where it does not say */
    const char *options;          /* given to ptxas; NULL if unrecorded, or if it was linked */
    bool has_tool_note;           /* older versions of ptxas write none, so record no options */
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
