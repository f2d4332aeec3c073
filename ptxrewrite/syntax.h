/* The syntax tree of a PTX module. It records what the text says and which declaration each name
 * means, and nothing of what an instruction does. Every node and string lives in the module's
 * arena.
 *
 * Words that start with a dot in the text (opcodes' modifiers, directives) are stored without it.
 * A function's body is one flat list in which braces are statements, since names are already
 * resolved: control flow and liveness need not know about scopes. */
#ifndef PKFT_PTXREWRITE_SYNTAX_H
#define PKFT_PTXREWRITE_SYNTAX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "ptxrewrite/arena.h"

enum ptx_space {
    PTX_SPACE_REG,
    PTX_SPACE_PARAM,
    PTX_SPACE_LOCAL,
    PTX_SPACE_SHARED,
    PTX_SPACE_CONST,
    PTX_SPACE_GLOBAL,
    PTX_SPACE_TEX,
    PTX_SPACE_COUNT
};

/* The types that a declaration can have. */
enum ptx_type {
    PTX_TYPE_PRED,
    PTX_TYPE_B8,
    PTX_TYPE_B16,
    PTX_TYPE_B32,
    PTX_TYPE_B64,
    PTX_TYPE_B128,
    PTX_TYPE_U8,
    PTX_TYPE_U16,
    PTX_TYPE_U32,
    PTX_TYPE_U64,
    PTX_TYPE_S8,
    PTX_TYPE_S16,
    PTX_TYPE_S32,
    PTX_TYPE_S64,
    PTX_TYPE_F16,
    PTX_TYPE_F16X2,
    PTX_TYPE_BF16,
    PTX_TYPE_BF16X2,
    PTX_TYPE_F32,
    PTX_TYPE_F64,
    PTX_TYPE_TEXREF,
    PTX_TYPE_SAMPLERREF,
    PTX_TYPE_SURFREF,
    PTX_TYPE_COUNT
};

enum ptx_linkage {
    PTX_LINKAGE_NONE,
    PTX_LINKAGE_EXTERN,
    PTX_LINKAGE_VISIBLE,
    PTX_LINKAGE_WEAK,
    PTX_LINKAGE_COMMON,
    PTX_LINKAGE_COUNT
};

/* What a name in an operand was resolved to. */
enum ptx_binding {
    PTX_BINDING_NONE,     /* declared nowhere: %tid, the sink _, or a mistake */
    PTX_BINDING_VARIABLE, /* registers and parameters too */
    PTX_BINDING_FUNCTION,
    PTX_BINDING_LABEL, /* a label, or the name of a prototype or of a list of targets */
};

enum ptx_operand_kind {
    PTX_OPERAND_NAME,    /* %r1, !%p, %tid.x, table+8, generic(table)+8, $L__BB0_1, _ */
    PTX_OPERAND_INTEGER, /* `value`; constant expressions and WARP_SZ are folded */
    PTX_OPERAND_F32,     /* 0f3F800000: its bits are in `value` */
    PTX_OPERAND_F64,     /* 0d3FF0000000000000 and 1.0: the double's bits are in `value` */
    PTX_OPERAND_ADDRESS, /* [items[0]], a NAME with its offset or an INTEGER; textures and tensor
                            maps have more items, as in [map, {x, y}] */
    PTX_OPERAND_VECTOR,  /* {items...}; also the braces of an initialiser, which may nest */
    PTX_OPERAND_PAIR,    /* items[0]|items[1] */
    PTX_OPERAND_LIST,    /* (items...): a call's results or arguments */
    PTX_OPERAND_ELEMENT, /* items[0][items[1]]: an array's element */
    PTX_OPERAND_MASK,    /* 0xFF00(items[0]) in an initialiser: the byte that `value` selects */
    PTX_OPERAND_FIELD,   /* name = items[0], in the initialiser of a sampler or texture */
};

struct ptx_operand {
    enum ptx_operand_kind kind : 8;
    enum ptx_binding binding : 8;
    bool negated : 1;     /* !%p */
    bool minus : 1;       /* -%r, in video instructions */
    bool generic : 1;     /* generic(name), in an initialiser */
    bool is_unsigned : 1; /* an INTEGER with the suffix U, or too large to be signed */
    bool unified : 1;     /* [address].unified */
    union {
        uint32_t count; /* of `items` */
        uint32_t index; /* a NAME in a range: 7 for %r7 of %r<9>; otherwise 0 */
    };
    int64_t value;         /* a literal, or the offset that is added to a NAME */
    const char *name;      /* as written, without the component */
    const char *component; /* "x" of %tid.x, "b0" of r.b0; or NULL */
    union {
        struct ptx_operand *items;
        struct ptx_variable *variable;
        struct ptx_function *function; /* the definition, if the module has one */
        struct ptx_statement *label;   /* of kind LABEL, PROTOTYPE or TARGETS */
    };
};

struct ptx_instruction {
    const char *opcode;           /* "st" */
    const char *const *modifiers; /* "global", "L1::no_allocate", "v2", "f32", as ordered there */
    struct ptx_operand *guard;    /* the NAME in @%p or @!%p; or NULL */
    struct ptx_operand *operands;
    uint32_t modifier_count, operand_count;
    /* Only from ptx_parse_leniently(): why the statement could not be read. The opcode is then
     * empty, and the operands are all the words in it that could be names. */
    const char *problem;
};

enum {
    PTX_MAX_DIMENSIONS = 8
};

/* One declared name: `.reg .b32 a, b;` gives two variables, in two statements. */
struct ptx_variable {
    const char *name;              /* "%r" for the range %r<9> */
    struct ptx_function *function; /* whose parameter or local it is; NULL at module scope */
    enum ptx_linkage linkage;
    enum ptx_space space;
    enum ptx_type type;
    uint32_t vector;    /* 1, or the N of .vN */
    uint32_t alignment; /* 0 unless it is stated; see ptx_variable_alignment() */
    bool is_range;
    uint32_t range; /* 9 for %r<9> */
    /* Numbers the registers of a function from 0, without gaps, so that one which shadows another
     * has a number of its own. An operand's register is `first_register + index`. A vector register
     * has one number. */
    uint32_t first_register;
    uint32_t line;
    uint32_t dimension_count;
    const uint64_t *dimensions;      /* 0 for [] */
    struct ptx_operand *initializer; /* or NULL */
    const char *attributes;          /* what is inside .attribute( ), such as ".managed"; or NULL */
    /* A kernel parameter's `.ptr .global .align 16`. */
    bool is_pointer;
    enum ptx_space pointee_space; /* PTX_SPACE_COUNT where none is named */
    uint32_t pointee_alignment;   /* or 0 */
};

/* Between a function's parameters and its body: .maxntid 256, 1, 1 or .noreturn. */
struct ptx_tuning {
    const char *name; /* "maxntid" */
    uint32_t value_count;
    uint64_t values[3];
    const char *text; /* what follows .pragma; otherwise NULL */
    struct ptx_tuning *next;
};

/* Each declaration of a function is a node of its own. */
struct ptx_function {
    const char *name;
    enum ptx_linkage linkage;
    bool is_kernel;
    bool has_body;
    uint32_t line;
    uint32_t number; /* from 0, in the order of the text; below the module's function_count */
    uint32_t register_count;
    uint32_t result_count, parameter_count;
    struct ptx_variable **results, **parameters;
    const char *attributes; /* as for a variable */
    struct ptx_tuning *tunings;
    struct ptx_statement *body; /* without the outermost braces */
};

enum ptx_statement_kind {
    PTX_STATEMENT_INSTRUCTION,
    PTX_STATEMENT_VARIABLE,
    PTX_STATEMENT_FUNCTION,  /* only at module scope */
    PTX_STATEMENT_LABEL,     /* name: */
    PTX_STATEMENT_OPEN,      /* { */
    PTX_STATEMENT_CLOSE,     /* } */
    PTX_STATEMENT_PROTOTYPE, /* name: .callprototype ...; `function` has the label's name */
    PTX_STATEMENT_TARGETS,   /* name: .branchtargets ...; or .calltargets */
    PTX_STATEMENT_DIRECTIVE, /* .loc, .file, .pragma, .section, .alias: kept as text */
};

struct ptx_label {
    const char *name;
    uint32_t number; /* from 0 within its function, in the order of the text */
};

struct ptx_targets {
    const char *name;
    bool are_functions;
    uint32_t count;
    struct ptx_operand *items; /* NAMEs */
};

struct ptx_directive {
    const char *name; /* "loc" */
    const char *text; /* all that follows the name, with any semicolon */
};

struct ptx_statement {
    struct ptx_statement *next;
    enum ptx_statement_kind kind;
    uint32_t line;
    union {
        struct ptx_instruction instruction;
        struct ptx_variable *variable;
        struct ptx_function *function;
        struct ptx_label label;
        struct ptx_targets targets;
        struct ptx_directive directive;
    };
};

struct ptx_module {
    struct arena arena;
    uint32_t version_major, version_minor;
    const char *target;         /* "sm_90a" */
    const char *target_options; /* ", debug", or "" */
    uint32_t architecture;      /* 90 */
    uint32_t address_size;      /* 32 or 64; 0 where the text does not say */
    uint32_t function_count;
    const char *problem;              /* the first that an instruction has, or NULL */
    struct ptx_statement *statements; /* VARIABLE, FUNCTION and DIRECTIVE */
};

/* The names have no dot: "global", "b32", "visible". */
const char *ptx_space_name(enum ptx_space space);
const char *ptx_type_name(enum ptx_type type);
const char *ptx_linkage_name(enum ptx_linkage linkage);

/* A predicate counts as one byte, and a texture, sampler or surface reference as eight. */
uint32_t ptx_type_bytes(enum ptx_type type);
/* The size of a variable, or of one member of a range. [] takes its length from the initialiser,
 * and is otherwise empty. */
uint64_t ptx_variable_bytes(const struct ptx_variable *variable);
uint32_t ptx_variable_alignment(const struct ptx_variable *variable);

/* Nearly all opcodes and modifiers differ within two letters, which are compared without a call. */
static inline bool ptx_is_word(const char *word, const char *other)
{
    return word[0] == other[0] && (!word[0] || (word[1] == other[1] && strcmp(word, other) == 0));
}

static inline bool ptx_has_modifier(const struct ptx_instruction *instruction, const char *modifier)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (ptx_is_word(instruction->modifiers[i], modifier))
            return true;
    return false;
}

/* The size of the type among its modifiers, for an instruction that names one; otherwise 0. */
uint32_t ptx_value_bytes(const struct ptx_instruction *instruction);

static inline bool ptx_is_register(const struct ptx_operand *operand)
{
    return operand->binding == PTX_BINDING_VARIABLE && operand->variable->space == PTX_SPACE_REG;
}

static inline bool ptx_is_wide_register(const struct ptx_operand *operand)
{
    return ptx_is_register(operand) && operand->variable->vector == 1 &&
           ptx_type_bytes(operand->variable->type) == sizeof(uint64_t);
}

/* Below the function's register_count. */
static inline uint32_t ptx_register_number(const struct ptx_operand *operand)
{
    return operand->variable->first_register + operand->index;
}

/* Whether two NAMEs mean the same register or variable. */
static inline bool ptx_same_variable(const struct ptx_operand *a, const struct ptx_operand *b)
{
    return a->binding == PTX_BINDING_VARIABLE && b->binding == PTX_BINDING_VARIABLE &&
           a->variable == b->variable && a->index == b->index;
}

typedef void ptx_name_visitor(void *context, const struct ptx_operand *name);
void ptx_visit_items(const struct ptx_operand *operand, ptx_name_visitor *visit, void *context);

/* Visits every NAME in some operands, however deep. It is inline so that the visitor can be. */
static inline void ptx_visit_names(const struct ptx_operand *operands, uint32_t count,
                                   ptx_name_visitor *visit, void *context)
{
    for (uint32_t i = 0; i < count; i++) {
        if (operands[i].kind == PTX_OPERAND_NAME)
            visit(context, &operands[i]);
        else if (operands[i].count > 0)
            ptx_visit_items(&operands[i], visit, context);
    }
}

/* The operands of `call (results), callee, (arguments), prototype`; each is NULL if absent. */
struct ptx_call {
    const struct ptx_operand *results, *callee, *arguments, *prototype;
};

struct ptx_call ptx_call_operands(const struct ptx_instruction *call);

/* Prefers the definition to a declaration. NULL if there is neither. */
struct ptx_function *ptx_find_function(const struct ptx_module *module, const char *name);
/* The first with that name, such as "maxntid"; or NULL. */
const struct ptx_tuning *ptx_find_tuning(const struct ptx_function *function, const char *name);

/* Where a parameter lies in the buffer that a launch passes. */
struct ptx_parameter_slot {
    uint32_t offset, bytes;
};

/* Fills `slots`, which has room for kernel->parameter_count, and returns the buffer's length. The
 * GPU (80 for compute capability 8.0) matters only to parameters aligned to more than 16 bytes. */
uint32_t ptx_parameter_layout_on(const struct ptx_function *kernel, uint32_t architecture,
                                 struct ptx_parameter_slot *slots);

static inline uint32_t ptx_parameter_layout(const struct ptx_function *kernel,
                                            struct ptx_parameter_slot *slots)
{
    return ptx_parameter_layout_on(kernel, 80, slots);
}

#endif
