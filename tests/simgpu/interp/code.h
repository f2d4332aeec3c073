/* Decoded code: what the decoder makes of PTX and the warps run. An instruction becomes one or a
 * few ops, each with its handler already chosen and its registers turned into slots of a frame. */
#ifndef PKFT_SIMGPU_INTERP_CODE_H
#define PKFT_SIMGPU_INTERP_CODE_H

#include "common/array.h"
#include "ptxrewrite/syntax.h"
#include "tests/simgpu/interp/interp.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum {
    LANES = INTERP_WARP_LANES
};

/* One 32-bit word for each lane. A 64-bit register takes two rows, which lets all vector code work
 * on one element size. The bits above a narrower register's own are undefined. */
struct row {
    uint32_t lane[LANES];
} __attribute__((aligned(64)));

/* A slot of a frame is a row, or a predicate with one bit per lane. Negative slots are the module's
 * constant rows. */
enum fixed_slot {
    SLOT_ZERO = -1,
    SLOT_SINK = 0,
    /* The rows that say where a function returns to. */
    SLOT_CALL_OP = 1,
    SLOT_CALLER_FRAME = 2,
    SLOT_CALLER_STACK = 3,
    /* The predicates of the same slots. */
    SLOT_TRUE = 1,
    SLOT_FALSE = 2,
    SLOT_FIRST_FREE = 4
};

/* A value of 32 bits or fewer has SLOT_ZERO for its high half when read, SLOT_SINK when written. */
struct operand {
    int32_t low, high;
};

/* Where the parts of the generic address space lie that are not the caller's. As on hardware, the
 * first three differ between processes. */
extern uint64_t moving_windows[3];
#define WINDOW_BYTES (UINT64_C(1) << 32)
#define SHARED_WINDOW (moving_windows[0])
#define LOCAL_WINDOW (moving_windows[1])
#define PARAM_WINDOW (moving_windows[2])
#define FUNCTION_WINDOW (INTERP_RESERVED_START + 4 * WINDOW_BYTES)

enum space {
    SPACE_GENERIC,
    SPACE_GLOBAL, /* .const too */
    SPACE_SHARED,
    SPACE_LOCAL, /* the parameters of calls too */
    SPACE_PARAM  /* of the kernel */
};

static ALWAYS_INLINE enum space space_of_generic(uint64_t address)
{
    uint64_t window = address & ~(WINDOW_BYTES - 1);
    if (window == SHARED_WINDOW)
        return SPACE_SHARED;
    if (window == LOCAL_WINDOW)
        return SPACE_LOCAL;
    return window == PARAM_WINDOW ? SPACE_PARAM : SPACE_GLOBAL;
}

enum op_kind {
    OP_PLAIN, /* calls `run` and goes on; every other kind is the warp's own business */
    OP_BRANCH,
    OP_BRANCH_TABLE,
    OP_CALL,
    OP_RETURN,
    OP_EXIT,
    OP_SLEEP,
    OP_COLLECTIVE, /* calls `run` once the lanes of its member mask have met */
    OP_BARRIER     /* calls `run` once the warps have met */
};

enum op_flag {
    FLAG_SAT = 1 << 0,
    FLAG_FTZ = 1 << 1,
    FLAG_RELU = 1 << 2,
    FLAG_NAN = 1 << 3,
    FLAG_SATFINITE = 1 << 4,
    FLAG_CLAMP = 1 << 5,
    FLAG_SHIFTAMT = 1 << 6,
    FLAG_INTEGRAL = 1 << 7, /* rounds to a whole number */
    FLAG_POLL = 1 << 8,     /* a load that may be waiting for another's store */
    FLAG_RELEASE = 1 << 9,
    FLAG_WIDENS = 1 << 10, /* loads a narrower type into 64-bit registers */
    FLAG_ARRIVE = 1 << 11  /* a barrier that does not wait */
};

enum rounding {
    ROUND_NEAREST,
    ROUND_ZERO,
    ROUND_DOWN,
    ROUND_UP
};

/* A comparison's mode is the set of relations for which it holds. */
enum relation {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8
};

/* Operands by position. Outputs come first. */
enum {
    OP_OPERANDS = 6,
    OP_INPUTS = 4,
    /* A memory op has up to four data operands, then its address. */
    MEMORY_ADDRESS = 4,
    MEMORY_LENGTH = 5, /* the bytes that access_load_prefix() reads */
    /* Collectives and barriers. */
    MEET_RESULT = 0,
    MEET_PREDICATE = 1,
    MEET_VALUE = 2, /* what a lane shows the others */
    MEET_B = 3,     /* a shuffle's lane; a barrier's number */
    MEET_C = 4,     /* a shuffle's bounds; a barrier's thread count, or 0 for all */
    MEET_MASK = 5
};

struct op;
struct warp;
struct inputs;
struct real_inputs;

/* Runs an op for some lanes, never none. Returns false after warp_fault(). */
typedef bool handler(const struct op *op, struct warp *warp, uint32_t lanes);

/* A parameter or result of a call: a place in local memory, below the top of its frame. */
struct parcel {
    uint32_t depth, bytes;
};

struct signature {
    const struct parcel *results, *parameters;
    uint32_t result_count, parameter_count;
};

struct op {
    handler *run;
    int32_t guard;
    uint32_t guard_flip; /* all ones for @! */
    struct operand operand[OP_OPERANDS];
    enum op_kind kind : 8;
    enum space space : 8;
    enum rounding rounding : 8;
    uint8_t mode; /* the handler gives it a meaning */
    uint8_t outputs;
    uint8_t count; /* the elements of a memory access */
    uint16_t flags;
    uint8_t type[1 + OP_INPUTS]; /* each an enum ptx_type: the result's, then the inputs' */
    uint8_t bytes;               /* of a memory access, for one lane */
    uint32_t line;
    uint32_t ordinal; /* counts the module's PTX instructions */
    union {
        int64_t offset;        /* added to an address */
        uint32_t target;       /* an op's index in the module */
        const char *complaint; /* about an instruction that the interpreter lacks */
        struct {
            uint32_t *targets;
            uint32_t target_count;
        };
        struct {
            const struct signature *site;           /* of a call, in the caller's frame */
            const struct interp_function *function; /* that holds this call or return */
        };
    };
    uint64_t (*compute)(const struct inputs *in);
    union {
        double (*math)(const struct real_inputs *in);
        /* A collective's vector handler, or NULL, for when all 32 lanes are at this op. It returns
         * false, having done nothing, unless each of them names all as members. */
        bool (*run_whole_warp)(const struct op *op, struct warp *warp);
    };
};

struct interp_function {
    const struct interp_module *module;
    const char *name; /* NULL unless it has a body */
    bool is_kernel;
    uint32_t first_op, op_count;
    uint32_t slot_count;
    uint32_t local_bytes, local_alignment;
    uint32_t dynamic_shared_start; /* of a kernel */
    struct signature signature;
};

/* Part of a variable's first value that is, or is a byte of, another variable's address. */
struct fixup {
    uint64_t offset, addend;
    uint32_t target, shift, bytes;
};

struct variable_data {
    uint8_t *image; /* NULL for zeros */
    ARRAY(struct fixup) fixups;
    struct operand address_rows; /* constants that linking fills in */
    uint64_t address;
};

struct interp_module {
    struct interp_module_info info;
    struct arena arena;
    ARRAY(struct op) ops;
    struct interp_function *functions; /* by the parser's numbers */
    uint32_t function_count;
    ARRAY(struct interp_kernel) kernels;
    ARRAY(struct interp_variable) variables;
    ARRAY(struct variable_data) variable_data;
    struct row *constants; /* slot -1 is the last */
    size_t constant_count;
};

#define TYPE(name) (1U << PTX_TYPE_##name)

enum type_set {
    SIGNED_TYPES = TYPE(S16) | TYPE(S32) | TYPE(S64),
    UNSIGNED_TYPES = TYPE(U16) | TYPE(U32) | TYPE(U64),
    INTEGER_TYPES = SIGNED_TYPES | UNSIGNED_TYPES,
    BIT_TYPES = TYPE(B16) | TYPE(B32) | TYPE(B64),
    BYTE_TYPES = TYPE(B8) | TYPE(U8) | TYPE(S8),
    PAIR_TYPES = TYPE(F16X2) | TYPE(BF16X2),
    HALF_TYPES = TYPE(F16) | TYPE(BF16) | PAIR_TYPES,
    FLOAT_TYPES = TYPE(F32) | TYPE(F64),
    REAL_TYPES = HALF_TYPES | FLOAT_TYPES,
    PLAIN_TYPES = INTEGER_TYPES | BIT_TYPES | FLOAT_TYPES,
    TYPES_16 = TYPE(B16) | TYPE(U16) | TYPE(S16) | TYPE(F16) | TYPE(BF16),
    TYPES_32 = TYPE(B32) | TYPE(U32) | TYPE(S32) | TYPE(F32) | PAIR_TYPES,
    TYPES_64 = TYPE(B64) | TYPE(U64) | TYPE(S64) | TYPE(F64)
};

static ALWAYS_INLINE bool type_in(enum ptx_type type, uint32_t set)
{
    return set >> type & 1;
}

static ALWAYS_INLINE bool type_is_signed(enum ptx_type type)
{
    return type_in(type, SIGNED_TYPES | TYPE(S8));
}

static ALWAYS_INLINE unsigned type_bits(enum ptx_type type)
{
    if (type_in(type, TYPES_32))
        return 32;
    if (type_in(type, TYPES_64))
        return 64;
    return type_in(type, TYPES_16) ? 16 : 8;
}

static ALWAYS_INLINE uint64_t type_mask(enum ptx_type type)
{
    return UINT64_MAX >> (64 - type_bits(type));
}

/* The sign bit of a signed integer type; otherwise 0. */
static ALWAYS_INLINE uint64_t type_sign(enum ptx_type type)
{
    return (uint64_t)type_is_signed(type) << (type_bits(type) - 1);
}

/* Keeps the type's own bits, and extends them to 64 with its sign or with zeros. */
static ALWAYS_INLINE uint64_t type_extend(enum ptx_type type, uint64_t bits)
{
    return ((bits & type_mask(type)) ^ type_sign(type)) - type_sign(type);
}

#endif
