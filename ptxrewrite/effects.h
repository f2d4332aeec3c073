/* What one instruction does to global memory. Only what is listed here is known to leave it alone:
 * any other instruction is assumed to write anywhere. */
#ifndef PKFT_PTXREWRITE_EFFECTS_H
#define PKFT_PTXREWRITE_EFFECTS_H

#include "ptxrewrite/syntax.h"

enum effect_kind {
    EFFECT_NONE,
    EFFECT_BOUNDARY, /* writes nothing, but the thread may leave, wait or signal here */
    EFFECT_CALL,     /* a boundary that writes whatever its callee does */
    EFFECT_STORE,    /* may write global memory, within the page of `address` */
    EFFECT_RANGE,    /* may write `count` bytes of global memory, from `address` on */
    EFFECT_TILE,     /* the whole warp may write a tile, whose lines start `count` elements apart */
    EFFECT_SURFACE,  /* writes a surface */
    EFFECT_OPAQUE,   /* may write where no mark can follow */
};

struct effect {
    enum effect_kind kind;
    /* For STORE, RANGE and TILE: a NAME with its offset, which is a 64-bit register or a global
     * variable. */
    const struct ptx_operand *address;
    struct ptx_operand count; /* a 32-bit register or an INTEGER */
    struct {
        uint32_t lines; /* a power of two, at most 32 */
        uint32_t line_elements, element_bytes;
    } tile;
    /* For SURFACE and OPAQUE: completes "uses `opcode`, which ...". */
    const char *why;
};

struct effect effect_of(const struct ptx_instruction *instruction);

/* Whether the instruction may change this register. */
bool effect_overwrites(const struct ptx_instruction *instruction, const struct ptx_operand *reg);

#endif
