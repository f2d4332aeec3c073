/* The table of PTX's opcodes, as of ISA 9.0, and the rules for those whose modifiers decide whether
 * they write global memory. */
#include "ptxrewrite/effects.h"

#include <string.h>

#include "common/util.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct effect plainly(enum effect_kind kind)
{
    return (struct effect){.kind = kind};
}

static struct effect opaque(const char *why)
{
    return (struct effect){.kind = EFFECT_OPAQUE, .why = why};
}

static struct effect unknown(void)
{
    return opaque("is not a known instruction");
}

/* "shared::cta" is a form of "shared". */
static bool is_form_of(const char *modifier, const char *const *words)
{
    for (; *words; words++) {
        size_t same = 0;
        while ((*words)[same] && (*words)[same] == modifier[same])
            same++;
        if (!(*words)[same] && (!modifier[same] || modifier[same] == ':'))
            return true;
    }
    return false;
}

static bool has_form_of(const struct ptx_instruction *instruction, const char *const *words)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (is_form_of(instruction->modifiers[i], words))
            return true;
    return false;
}

/* Where an instruction names two spaces, the first is its destination. */
static bool names_private_destination(const struct ptx_instruction *instruction)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++) {
        if (is_form_of(instruction->modifiers[i], WORDS("shared", "local", "param")))
            return true;
        if (strcmp(instruction->modifiers[i], "global") == 0)
            return false;
    }
    return false;
}

/* Whether each modifier is one of `more`, or one that a plain store may have. Such a store is
 * aligned to its own size, at most 32 bytes, so it stays within one page. */
static bool has_known_modifiers(const struct ptx_instruction *instruction, const char *const *more)
{
    static const char *const known[] = {
        "global",  "f32",     "u32",  "b32", "s32",     "f64",  "u64",      "b64",     "s64",
        "f16",     "u16",     "b16",  "s16", "u8",      "b8",   "s8",       "b128",    "f16x2",
        "bf16",    "bf16x2",  "v2",   "v4",  "v8",      "weak", "volatile", "relaxed", "acquire",
        "release", "acq_rel", "mmio", "cta", "cluster", "gpu",  "sys",      "wb",      "cg",
        "cs",      "wt",      "L1",   "L2",  "noftz",   "add",  "inc",      "dec",     "min",
        "max",     "and",     "or",   "xor", "cas",     "exch", NULL};
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (!is_form_of(instruction->modifiers[i], known) &&
            !is_form_of(instruction->modifiers[i], more))
            return false;
    return true;
}

static struct effect store_through(const struct ptx_operand *operand)
{
    bool bracketed = operand->kind == PTX_OPERAND_ADDRESS && operand->count == 1;
    if ((bracketed || operand->kind == PTX_OPERAND_ELEMENT) &&
        operand->items[0].binding == PTX_BINDING_VARIABLE) {
        const struct ptx_operand *base = &operand->items[0];
        enum ptx_space space = base->variable->space;
        if (space == PTX_SPACE_SHARED || space == PTX_SPACE_LOCAL || space == PTX_SPACE_PARAM)
            return plainly(EFFECT_NONE);
        /* The ISA defines only offsets that fit in 32 bits. */
        if (bracketed && base->value == (int32_t)base->value && !base->minus && !base->negated &&
            (space == PTX_SPACE_GLOBAL || ptx_is_wide_register(base)))
            return (struct effect){.kind = EFFECT_STORE, .address = base};
    }
    return opaque("has an address of a form that cannot be marked");
}

/* st, red and atom. A generic store is marked without asking where it goes: a card for an address
 * in shared or local memory only adds a candidate. */
static struct effect judge_store(const struct ptx_instruction *instruction)
{
    if (names_private_destination(instruction))
        return plainly(EFFECT_NONE);
    if (has_form_of(instruction, WORDS("async", "bulk")))
        return opaque("writes asynchronously or in bulk");
    uint32_t position = ptx_is_word(instruction->opcode, "atom");
    if (!has_known_modifiers(instruction, WORDS(NULL)) || position >= instruction->operand_count)
        return unknown();
    return store_through(&instruction->operands[position]);
}

static bool is_count(const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_INTEGER)
        return operand->value >= 0 && operand->value <= INT32_MAX;
    return ptx_is_register(operand) && operand->value == 0 && operand->variable->vector == 1 &&
           ptx_type_bytes(operand->variable->type) == sizeof(uint32_t);
}

/* A write from the first operand's address, whose extent depends on a count. */
static struct effect write_many(const struct ptx_instruction *instruction, enum effect_kind kind,
                                const struct ptx_operand *count)
{
    struct effect effect = store_through(instruction->operands);
    if (effect.kind != EFFECT_STORE)
        return effect;
    effect.kind = kind;
    effect.count = *count;
    return is_count(count) ? effect : opaque("has a size of a form that cannot be marked");
}

/* A bulk copy ends before its kernel does, so it may be marked when it is issued. */
static struct effect judge_copy(const struct ptx_instruction *instruction)
{
    if (has_form_of(instruction, WORDS("wait_group", "wait_all")))
        return plainly(EFFECT_BOUNDARY);
    if (has_form_of(instruction, WORDS("commit_group", "prefetch")) ||
        names_private_destination(instruction))
        return plainly(EFFECT_NONE);
    if (ptx_has_modifier(instruction, "mbarrier") && ptx_has_modifier(instruction, "arrive"))
        return plainly(EFFECT_BOUNDARY);
    if (ptx_has_modifier(instruction, "tensor"))
        return opaque("writes where a tensor map says");
    if (!ptx_has_modifier(instruction, "bulk") || instruction->operand_count < 3 ||
        !has_known_modifiers(instruction,
                             WORDS("reduce", "async", "bulk", "shared", "bulk_group", "cp_mask")))
        return unknown();
    return write_many(instruction, EFFECT_RANGE, &instruction->operands[2]);
}

static const struct tile_shape {
    const char *name;
    uint32_t rows, columns;
} tile_shapes[] = {
    {"m16n16k16", 16, 16}, {"m16n16k8", 16, 16}, {"m8n32k16", 8, 32}, {"m32n8k16", 32, 8},
    {"m8n8k4", 8, 8},      {"m8n8k32", 8, 8},    {"m8n8k128", 8, 8},
};

/* Without a stride, the tile's lines follow each other directly. */
static struct effect store_tile(const struct ptx_instruction *instruction,
                                const struct tile_shape *shape)
{
    bool by_column = ptx_has_modifier(instruction, "col");
    uint32_t line_elements = by_column ? shape->rows : shape->columns;
    struct ptx_operand dense = {.kind = PTX_OPERAND_INTEGER, .value = line_elements};
    struct effect effect =
        write_many(instruction, EFFECT_TILE,
                   instruction->operand_count > 2 ? &instruction->operands[2] : &dense);
    effect.tile.lines = by_column ? shape->columns : shape->rows;
    effect.tile.line_elements = line_elements;
    effect.tile.element_bytes = ptx_value_bytes(instruction);
    return effect;
}

static struct effect judge_wmma(const struct ptx_instruction *instruction)
{
    if (has_form_of(instruction, WORDS("load", "mma")) || names_private_destination(instruction))
        return plainly(EFFECT_NONE);
    for (const struct tile_shape *shape = tile_shapes; shape < tile_shapes + COUNT_OF(tile_shapes);
         shape++)
        if (ptx_has_modifier(instruction, shape->name) && instruction->operand_count >= 2 &&
            ptx_value_bytes(instruction) > 0 &&
            has_known_modifiers(instruction,
                                WORDS("store", "d", "sync", "aligned", "row", "col", shape->name)))
            return store_tile(instruction, shape);
    return unknown();
}

static struct effect judge_multimem(const struct ptx_instruction *instruction)
{
    if (ptx_has_modifier(instruction, "ld_reduce"))
        return plainly(EFFECT_NONE);
    return opaque("writes the memory of several GPUs through one address");
}

static struct effect judge_tensormap(const struct ptx_instruction *instruction)
{
    if (names_private_destination(instruction))
        return plainly(EFFECT_NONE);
    return opaque("writes a tensor map");
}

static struct effect judge_surface(const struct ptx_instruction *instruction)
{
    (void)instruction;
    return (struct effect){.kind = EFFECT_SURFACE, .why = "writes a surface"};
}

static struct effect judge_discard(const struct ptx_instruction *instruction)
{
    (void)instruction;
    return opaque("leaves memory undefined");
}

struct rule {
    const char *opcode;
    enum effect_kind kind; /* where there is no judge */
    struct effect (*judge)(const struct ptx_instruction *);
};

static const struct rule rules[] = {
    {"atom", .judge = judge_store},
    {"bar", .kind = EFFECT_BOUNDARY},
    {"barrier", .kind = EFFECT_BOUNDARY},
    {"bra", .kind = EFFECT_BOUNDARY},
    {"brkpt", .kind = EFFECT_BOUNDARY},
    {"brx", .kind = EFFECT_BOUNDARY},
    {"call", .kind = EFFECT_CALL},
    {"clusterlaunchcontrol", .kind = EFFECT_BOUNDARY},
    {"cp", .judge = judge_copy},
    {"discard", .judge = judge_discard},
    {"exit", .kind = EFFECT_BOUNDARY},
    {"fence", .kind = EFFECT_BOUNDARY},
    {"griddepcontrol", .kind = EFFECT_BOUNDARY},
    {"mbarrier", .kind = EFFECT_BOUNDARY},
    {"membar", .kind = EFFECT_BOUNDARY},
    {"multimem", .judge = judge_multimem},
    {"nanosleep", .kind = EFFECT_BOUNDARY},
    {"red", .judge = judge_store},
    {"ret", .kind = EFFECT_BOUNDARY},
    {"setmaxnreg", .kind = EFFECT_BOUNDARY},
    {"st", .judge = judge_store},
    {"sured", .judge = judge_surface},
    {"sust", .judge = judge_surface},
    {"tcgen05", .kind = EFFECT_BOUNDARY},
    {"tensormap", .judge = judge_tensormap},
    {"trap", .kind = EFFECT_BOUNDARY},
    {"wgmma", .kind = EFFECT_BOUNDARY},
    {"wmma", .judge = judge_wmma},
};

/* These write at most the registers of their first operand, or shared memory. */
static const char *const harmless[] = {
    "abs",       "activemask", "add",          "addc",      "alloca", "and",        "applypriority",
    "bfe",       "bfi",        "bfind",        "bmsk",      "brev",   "clz",        "cnot",
    "copysign",  "cos",        "createpolicy", "cvt",       "cvta",   "div",        "dp2a",
    "dp4a",      "elect",      "ex2",          "fma",       "fns",    "getctarank", "isspacep",
    "istypep",   "ld",         "ldmatrix",     "ldu",       "lg2",    "lop3",       "mad",
    "mad24",     "madc",       "mapa",         "match",     "max",    "min",        "mma",
    "mov",       "movmatrix",  "mul",          "mul24",     "neg",    "not",        "or",
    "pmevent",   "popc",       "prefetch",     "prefetchu", "prmt",   "rcp",        "redux",
    "rem",       "rsqrt",      "sad",          "selp",      "set",    "setp",       "shf",
    "shfl",      "shl",        "shr",          "sin",       "slct",   "sqrt",       "stackrestore",
    "stacksave", "stmatrix",   "sub",          "subc",      "suld",   "suq",        "szext",
    "tanh",      "testp",      "tex",          "tld4",      "txq",    "vabsdiff",   "vabsdiff2",
    "vabsdiff4", "vadd",       "vadd2",        "vadd4",     "vavrg2", "vavrg4",     "vmad",
    "vmax",      "vmax2",      "vmax4",        "vmin",      "vmin2",  "vmin4",      "vote",
    "vset",      "vset2",      "vset4",        "vshl",      "vshr",   "vsub",       "vsub2",
    "vsub4",     "xor",
};

/* Every instruction is looked up twice, so both tables are hashed when the program starts. */
static struct rule by_opcode[512];

static struct rule *slot_of(const char *opcode)
{
    size_t index = 0;
    for (const char *letter = opcode; *letter; letter++)
        index = index * 33 + (unsigned char)*letter;
    for (;; index++) {
        struct rule *slot = &by_opcode[index % COUNT_OF(by_opcode)];
        if (!slot->opcode || ptx_is_word(slot->opcode, opcode))
            return slot;
    }
}

__attribute__((constructor)) static void hash_opcodes(void)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        *slot_of(rules[i].opcode) = rules[i];
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        *slot_of(harmless[i]) = (struct rule){harmless[i], .kind = EFFECT_NONE};
}

struct effect effect_of(const struct ptx_instruction *instruction)
{
    const struct rule *rule = slot_of(instruction->opcode);
    if (!rule->opcode)
        return unknown();
    return rule->judge ? rule->judge(instruction) : plainly(rule->kind);
}

static bool names_register(const struct ptx_operand *operand, const struct ptx_operand *reg)
{
    if (operand->kind == PTX_OPERAND_NAME)
        return ptx_same_variable(operand, reg);
    for (uint32_t i = 0; operand->kind != PTX_OPERAND_ADDRESS && i < operand->count; i++)
        if (names_register(&operand->items[i], reg))
            return true;
    return false;
}

bool effect_overwrites(const struct ptx_instruction *instruction, const struct ptx_operand *reg)
{
    return instruction->operand_count > 0 && names_register(&instruction->operands[0], reg);
}
