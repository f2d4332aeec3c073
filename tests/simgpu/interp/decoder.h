/* The decoder's state, and the steps that the decoders of all instructions share. The first error
 * sticks: later steps return harmless values, so that a decoder need not check each one. */
#ifndef PKFT_SIMGPU_INTERP_DECODER_H
#define PKFT_SIMGPU_INTERP_DECODER_H

#include "common/map.h"
#include "tests/simgpu/interp/machine.h"
#include "tests/simgpu/interp/operation.h"

#define NO_INPUT ((struct operand){SLOT_ZERO, SLOT_ZERO})
#define NO_OUTPUT ((struct operand){SLOT_SINK, SLOT_SINK})

/* Until allocate_slots(), every register has two slots of its own, and the carry flag one. */
enum {
    SLOT_CARRY = SLOT_FIRST_FREE,
    SLOT_FIRST_REGISTER
};

/* Offsets, given out on first use. */
struct layout {
    struct map offsets; /* from a ptx_variable to its offset plus 1 */
    uint32_t bytes, alignment;
};

struct decoder {
    struct interp_module *module;
    const struct ptx_module *syntax;
    const struct vector_kit *kit;
    struct error *error;
    int status;
    struct error complaint; /* the error without its line */
    uint32_t line, ordinal;
    ARRAY(uint32_t) constants;
    struct map constant_slots;   /* from a value plus 1 to its index plus 1 */
    struct map variable_numbers; /* from a ptx_variable to its number plus 1 */
    /* Every kernel that makes calls starts its shared memory with what the functions use. */
    struct layout functions_shared;
    uint32_t dynamic_shared_alignment;

    /* The function being decoded. */
    const struct ptx_function *source;
    struct interp_function *function;
    const struct interp_parameter *kernel_parameters;
    struct layout kernel_shared, frame;
    bool makes_calls;
    int32_t first_temporary, next_temporary;
    ARRAY(uint32_t) label_ops;

    /* The instruction being decoded. */
    const struct ptx_instruction *instruction;
    uint64_t taken; /* one bit for each modifier that has been understood */
    int32_t guard;
    uint32_t guard_flip;
};

/* A modifier, and what it stands for. Lists of them end with a NULL name. */
struct choice {
    const char *name;
    int value;
};

/* modifiers.c */

/* -EBADMSG, for what is not PTX. */
void reject_invalid(struct decoder *decoder, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* -ENOTSUP: "the software GPU lacks ...". */
void reject_unsupported(struct decoder *decoder, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Notes a failed allocation, and returns whether `status` is 0. */
bool decoder_check(struct decoder *decoder, int status);
/* Zeroed memory that lives as long as the module; NULL on failure. */
void *decoder_allocate(struct decoder *decoder, size_t bytes);
char *decoder_copy_text(struct decoder *decoder, const char *text);

bool take_modifier(struct decoder *decoder, const char *name);
int take_choice(struct decoder *decoder, const struct choice *choices, int otherwise);
/* The next type among the modifiers, which must be in `types`. */
enum ptx_type take_type(struct decoder *decoder, uint32_t types);
/* Takes those that are accepted, of the modifiers that stand for op_flags and for rounding. */
void take_flags(struct decoder *decoder, uint32_t accepts, struct op *op);
void reject_untaken_modifiers(struct decoder *decoder);
bool expect_operands(struct decoder *decoder, uint32_t count);

/* emit.c */

/* An op of the current instruction, with its guard and no operands yet. */
struct op op_new(const struct decoder *decoder, handler *run, unsigned outputs);
void emit(struct decoder *decoder, const struct op *op);
const struct operation *operation_find(const char *name, enum ptx_type type);
struct op op_for_operation(const struct decoder *decoder, const struct operation *operation,
                           enum ptx_type type);
/* Gives the op a vector handler, if it has no flags and there is one. */
void op_vectorise(const struct decoder *decoder, struct op *op, const char *name,
                  enum ptx_type type);
/* Emits a named operation on as many operands as its shape has, and returns the first. */
struct operand emit_operation(struct decoder *decoder, const char *name, enum ptx_type type,
                              const struct operand *operands);
#define EMIT(decoder, name, type, ...)                                                             \
    emit_operation(decoder, name, type, (const struct operand[1 + OP_INPUTS]){__VA_ARGS__})

/* operands.c. An operand that is no register or literal is computed by ops emitted on the spot. */

struct operand operand_constant(struct decoder *decoder, uint64_t value);
/* A new register, which only the current instruction may use. Write it, then read as_input() of it.
 */
struct operand operand_temporary(struct decoder *decoder, enum ptx_type type);
/* An element of a vector register, or a half of a .b128. */
struct operand operand_of_part(struct decoder *decoder, const struct ptx_variable *variable,
                               uint32_t index, uint32_t part);
struct operand operand_of_register(struct decoder *decoder, const struct ptx_variable *variable,
                                   uint32_t index);
struct operand operand_input(struct decoder *decoder, const struct ptx_operand *operand,
                             enum ptx_type type);
struct operand operand_output(struct decoder *decoder, const struct ptx_operand *operand,
                              enum ptx_type type);
/* The same for ld, st and cvt, whose registers may be wider than their type. */
struct operand operand_wide_input(struct decoder *decoder, const struct ptx_operand *operand,
                                  enum ptx_type type);
struct operand operand_wide_output(struct decoder *decoder, const struct ptx_operand *operand,
                                   enum ptx_type type);
/* The two halves of `d|p`; the second is NULL where there is only `d`. */
void operand_split_pair(const struct ptx_operand *operand, const struct ptx_operand *halves[2]);
uint64_t literal_bits(const struct ptx_operand *literal, enum ptx_type type);

static inline struct operand as_input(struct operand written)
{
    return (struct operand){written.low, written.high == SLOT_SINK ? SLOT_ZERO : written.high};
}

/* variables.c */

void variable_declare(struct decoder *decoder, const struct ptx_variable *variable);
/* Once every variable at module scope has been declared. */
void variable_initialise(struct decoder *decoder, const struct ptx_variable *variable);
enum space variable_space(const struct decoder *decoder, const struct ptx_variable *variable);
/* In the variable's own space. */
struct operand variable_address(struct decoder *decoder, const struct ptx_variable *variable);
/* The place in the current frame of a local variable or parameter; or of a copy of a register. */
struct parcel variable_parcel(struct decoder *decoder, const struct ptx_variable *variable);
struct parcel frame_reserve(struct decoder *decoder, uint64_t bytes, uint32_t alignment);
struct operand frame_address(struct decoder *decoder, struct parcel parcel);
uint64_t function_address(struct decoder *decoder, const struct ptx_function *function);

/* The instructions. Each list ends with a NULL opcode. */

struct instruction_decoder {
    const char *opcode;
    void (*decode)(struct decoder *decoder);
};

extern const struct instruction_decoder arithmetic_decoders[], memory_decoders[],
    control_decoders[], collective_decoders[], matrix_decoders[];

/* Decodes an instruction of integer_operations or real_operations; rejects any other. */
void decode_operation(struct decoder *decoder);
/* The parts of a memory op. Its space must be known before its address. */
enum space take_space(struct decoder *decoder);
void set_address(struct decoder *decoder, struct op *op, const struct ptx_operand *address);
void set_size(struct op *op, enum ptx_type type, unsigned count);
/* Lanes meet only at instructions with the same opcode and modifiers, in whatever order. */
uint32_t meeting_key(const struct ptx_instruction *instruction);
/* Copies between a register and a parcel of the current frame. */
void emit_parcel_load(struct decoder *decoder, struct operand output, struct parcel parcel);
void emit_parcel_store(struct decoder *decoder, struct operand input, struct parcel parcel);
/* What `ret` does, and so does the end of a function. */
void emit_return(struct decoder *decoder);

/* function.c */

void decode_function(struct decoder *decoder, const struct ptx_function *source);

/* allocate.c: renumbers the current function's slots so that values whose lives do not overlap
 * share one, which keeps a frame within the first-level cache. */
void allocate_slots(struct decoder *decoder);

#endif
