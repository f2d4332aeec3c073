/* Arithmetic. Each operation is defined for one lane; the common ones also have a vector handler,
 * which gives the same bits for a whole warp at once. */
#ifndef PKFT_SIMGPU_INTERP_OPERATION_H
#define PKFT_SIMGPU_INTERP_OPERATION_H

#include "tests/simgpu/interp/code.h"

/* One lane's inputs, each extended to 64 bits as its type says. */
struct inputs {
    const struct op *op;
    uint64_t a, b, c, d;
};

/* The same as numbers. A double holds every narrower floating-point value exactly. */
struct real_inputs {
    const struct op *op;
    double a, b, c;
};

/* Beside the op_flags, an operation may accept these. */
enum {
    TAKES_ROUNDING = 1 << 16,
    TAKES_WRAP = 1 << 17
};

struct operation {
    /* The opcode, then the modifiers that choose among its kinds: "mul.wide". A name that starts
     * with a space is no PTX opcode, but one of the decoder's own steps. */
    const char *name;
    uint32_t types;
    /* The result, then each input: t is the instruction's type, w twice as wide, u is .u32, s is
     * .s32 and p a predicate. */
    const char *shape;
    uint32_t accepts;
    uint64_t (*compute)(const struct inputs *in); /* NULL where only vector handlers exist */
    double (*math)(const struct real_inputs *in); /* what real_compute() applies */
};

/* Each ends with a NULL name. The first entry that fits an instruction is the one. */
extern const struct operation integer_operations[], real_operations[];

/* Call op->compute for each lane. The second writes a predicate. */
handler lanes_compute, lanes_test;

uint64_t integer_dot_product(const struct inputs *in);
uint64_t integer_byte_distances(const struct inputs *in);

/* formats.c. A pair's type stands for that of its halves. */

double real_from_bits(enum ptx_type type, uint64_t bits, unsigned flags);
/* Rounds as the floating-point environment says, and applies the op_flags. */
uint64_t real_to_bits(enum ptx_type type, double value, unsigned flags);
uint64_t convert(const struct inputs *in);
uint64_t convert_pair(const struct inputs *in);
uint64_t convert_to_tf32(const struct inputs *in);

struct vector_operation {
    const char *name;
    uint32_t types;        /* of the result, or of a comparison's inputs */
    uint32_t source_types; /* of a conversion; otherwise 0 */
    handler *run;
};

/* Vector handlers for one instruction set. They serve ops without flags that round to nearest. */
struct vector_kit {
    const struct vector_operation *operations; /* ends with a NULL name */
    /* For one element, or for 32- and 64-bit elements. They leave every unusual case to
     * access_load() and access_store(). */
    handler *load, *store;
    /* The same for the commonest sizes, of 4 and 16 bytes a lane. */
    handler *load_word, *load_quad, *store_word, *store_quad;
    bool (*shuffle)(const struct op *op, struct warp *warp);
};

extern const struct vector_kit vector_kit_baseline, vector_kit_avx2, vector_kit_avx512;

const struct vector_kit *vector_kit_in_use(void);

#endif
