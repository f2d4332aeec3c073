/* Decodes loads, stores, atomics, fences and the instructions on addresses. One thread runs all
 * warps and there are no caches, so only the orderings that publish to the host have an effect. */
#include <string.h>

#include "tests/simgpu/interp/decoder.h"

enum {
    ACCESSED_TYPES = PLAIN_TYPES | BYTE_TYPES,
    MAX_VECTOR_BYTES = 16
};

enum space take_space(struct decoder *decoder)
{
    static const struct choice spaces[] = {
        {"global", SPACE_GLOBAL},      {"shared", SPACE_SHARED},     {"param", SPACE_PARAM},
        {"local", SPACE_LOCAL},        {"const", SPACE_GLOBAL},      {"shared::cta", SPACE_SHARED},
        {"param::entry", SPACE_PARAM}, {"param::func", SPACE_PARAM}, {NULL, 0}};
    return take_choice(decoder, spaces, SPACE_GENERIC);
}

static enum interp_scope take_scope(struct decoder *decoder)
{
    static const struct choice scopes[] = {{"cta", INTERP_SCOPE_BLOCK},
                                           {"gpu", INTERP_SCOPE_GPU},
                                           {"gl", INTERP_SCOPE_GPU},
                                           {"sys", INTERP_SCOPE_SYSTEM},
                                           {NULL, 0}};
    return take_choice(decoder, scopes, INTERP_SCOPE_GPU);
}

static void take_ordering(struct decoder *decoder, struct op *op)
{
    static const struct choice orderings[] = {{"weak", 0},
                                              {"volatile", FLAG_POLL},
                                              {"relaxed", FLAG_POLL},
                                              {"acquire", FLAG_POLL},
                                              {"cv", FLAG_POLL},
                                              {"release", FLAG_RELEASE},
                                              {"acq_rel", FLAG_RELEASE},
                                              {NULL, 0}};
    op->flags |= (uint16_t)take_choice(decoder, orderings, 0);
    op->mode = take_scope(decoder);
}

/* Returns how many operands the hints add. */
static uint32_t take_cache_hints(struct decoder *decoder)
{
    static const char *const hints[] = {"nc",
                                        "ca",
                                        "cg",
                                        "cs",
                                        "lu",
                                        "wb",
                                        "wt",
                                        "mmio",
                                        "L1::evict_normal",
                                        "L1::evict_unchanged",
                                        "L1::evict_first",
                                        "L1::evict_last",
                                        "L1::no_allocate",
                                        "L2::evict_normal",
                                        "L2::evict_first",
                                        "L2::evict_last",
                                        "L2::64B",
                                        "L2::128B",
                                        "L2::256B",
                                        NULL};
    for (const char *const *hint = hints; *hint; hint++)
        take_modifier(decoder, *hint);
    return take_modifier(decoder, "L2::cache_hint");
}

static void set_variable_address(struct decoder *decoder, struct op *op,
                                 const struct ptx_variable *variable)
{
    enum space space = variable_space(decoder, variable);
    bool is_parameter = op->space == SPACE_PARAM && variable->space == PTX_SPACE_PARAM;
    if (op->space != SPACE_GENERIC && op->space != space && !is_parameter)
        reject_invalid(decoder, "%s is in .%s memory", variable->name,
                       ptx_space_name(variable->space));
    op->space = space;
    op->operand[MEMORY_ADDRESS] = variable_address(decoder, variable);
}

void set_address(struct decoder *decoder, struct op *op, const struct ptx_operand *address)
{
    if (address->kind != PTX_OPERAND_ADDRESS || address->count != 1 || address->unified) {
        reject_unsupported(decoder, "addresses other than [base+offset]");
        return;
    }
    const struct ptx_operand *base = address->items;
    op->offset = base->value;
    if (base->kind == PTX_OPERAND_INTEGER)
        return;
    if (base->kind != PTX_OPERAND_NAME || base->binding != PTX_BINDING_VARIABLE) {
        reject_invalid(decoder, "an address must be a register, a variable or a number");
    } else if (!ptx_is_register(base)) {
        set_variable_address(decoder, op, base->variable);
    } else {
        if (type_bits(base->variable->type) < (op->space > SPACE_GLOBAL ? 32 : 64))
            reject_invalid(decoder, "%s is too narrow for this address", base->name);
        op->operand[MEMORY_ADDRESS] =
            as_input(operand_of_register(decoder, base->variable, base->index));
        if (op->space > SPACE_GLOBAL)
            op->operand[MEMORY_ADDRESS].high = SLOT_ZERO;
        /* A function's parameters are in its frame, and so is any address taken of them. */
        if (op->space == SPACE_PARAM && !decoder->source->is_kernel)
            op->space = SPACE_LOCAL;
    }
}

void set_size(struct op *op, enum ptx_type type, unsigned count)
{
    op->type[0] = type;
    op->count = (uint8_t)count;
    op->bytes = (uint8_t)(count * type_bits(type) / 8);
}

/* Takes the modifiers and the address of ld or st, and returns the first element of its data. */
static const struct ptx_operand *take_access(struct decoder *decoder, struct op *op,
                                             unsigned data_index)
{
    static const struct choice vectors[] = {{"v2", 2}, {"v4", 4}, {NULL, 0}};
    op->space = take_space(decoder);
    take_ordering(decoder, op);
    enum ptx_type type = take_type(decoder, ACCESSED_TYPES);
    set_size(op, type, (unsigned)take_choice(decoder, vectors, 1));
    if (op->bytes > MAX_VECTOR_BYTES)
        reject_unsupported(decoder, "accesses of more than %d bytes", MAX_VECTOR_BYTES);
    if (!expect_operands(decoder, 2 + take_cache_hints(decoder)))
        return NULL;
    set_address(decoder, op, &decoder->instruction->operands[1 - data_index]);
    const struct ptx_operand *data = &decoder->instruction->operands[data_index];
    if ((data->kind == PTX_OPERAND_VECTOR ? data->count : 1) != op->count) {
        reject_invalid(decoder, "expected %u values", op->count);
        return NULL;
    }
    return data->kind == PTX_OPERAND_VECTOR ? data->items : data;
}

static bool suits_vectors(const struct op *op)
{
    return op->count == 1 || type_bits(op->type[0]) >= 32;
}

static handler *by_size(const struct op *op, handler *word, handler *quad, handler *other)
{
    if (op->bytes == 4)
        return word;
    return op->bytes == 16 ? quad : other;
}

static void decode_load(struct decoder *decoder)
{
    const struct vector_kit *kit = decoder->kit;
    struct op op = op_new(decoder, access_load, MEMORY_ADDRESS);
    const struct ptx_operand *data = take_access(decoder, &op, 0);
    for (unsigned i = 0; data && i < op.count; i++) {
        op.operand[i] = operand_wide_output(decoder, &data[i], op.type[0]);
        if (op.operand[i].high != SLOT_SINK && type_bits(op.type[0]) < 64)
            op.flags |= FLAG_WIDENS;
    }
    if (suits_vectors(&op) && !(op.flags & FLAG_POLL))
        op.run = by_size(&op, kit->load_word, kit->load_quad, kit->load);
    emit(decoder, &op);
}

static void decode_store(struct decoder *decoder)
{
    const struct vector_kit *kit = decoder->kit;
    struct op op = op_new(decoder, access_store, 0);
    const struct ptx_operand *data = take_access(decoder, &op, 1);
    for (unsigned i = 0; data && i < op.count; i++)
        op.operand[i] = operand_wide_input(decoder, &data[i], op.type[0]);
    if (ptx_has_modifier(decoder->instruction, "const"))
        reject_invalid(decoder, ".const memory cannot be written");
    if (suits_vectors(&op) && !(op.flags & FLAG_RELEASE))
        op.run = by_size(&op, kit->store_word, kit->store_quad, kit->store);
    emit(decoder, &op);
}

static void emit_parcel_access(struct decoder *decoder, struct op op, struct operand data,
                               struct parcel parcel)
{
    static const enum ptx_type types[] = {PTX_TYPE_B8, PTX_TYPE_B16, PTX_TYPE_B32, PTX_TYPE_B64};
    if (decoder->status < 0)
        return;
    set_size(&op, types[__builtin_ctz(parcel.bytes)], 1);
    op.space = SPACE_LOCAL;
    op.operand[0] = data;
    op.operand[MEMORY_ADDRESS] = frame_address(decoder, parcel);
    emit(decoder, &op);
}

void emit_parcel_load(struct decoder *decoder, struct operand output, struct parcel parcel)
{
    emit_parcel_access(decoder, op_new(decoder, access_load, 1), output, parcel);
}

void emit_parcel_store(struct decoder *decoder, struct operand input, struct parcel parcel)
{
    emit_parcel_access(decoder, op_new(decoder, access_store, 0), input, parcel);
}

/* What follows the size is the bytes to read, or a predicate that says to read none. */
static struct operand copied_length(struct decoder *decoder, const struct ptx_operand *given,
                                    unsigned bytes)
{
    if (!given)
        return operand_constant(decoder, bytes);
    if (given->kind != PTX_OPERAND_NAME || !ptx_is_register(given) ||
        given->variable->type != PTX_TYPE_PRED)
        return operand_input(decoder, given, PTX_TYPE_U32);
    return EMIT(decoder, "selp", PTX_TYPE_B32, operand_temporary(decoder, PTX_TYPE_B32), NO_INPUT,
                operand_constant(decoder, bytes), operand_input(decoder, given, PTX_TYPE_PRED));
}

static void decode_copy_to_shared(struct decoder *decoder)
{
    const struct ptx_operand *operands = decoder->instruction->operands;
    struct op load = op_new(decoder, access_load_prefix, MEMORY_ADDRESS);
    struct op store = op_new(decoder, access_store, 0);
    load.space = take_space(decoder);
    store.space = take_space(decoder);
    if (load.space != SPACE_GLOBAL || store.space != SPACE_SHARED)
        reject_unsupported(decoder, "copies other than from global to shared memory");
    uint32_t hints = take_cache_hints(decoder);
    uint32_t has_length = decoder->instruction->operand_count > 3 + hints;
    if (!expect_operands(decoder, 3 + has_length + hints))
        return;
    int64_t bytes = operands[2].kind == PTX_OPERAND_INTEGER ? operands[2].value : 0;
    if (bytes != 4 && bytes != 8 && bytes != 16) {
        reject_invalid(decoder, "the size must be 4, 8 or 16");
        return;
    }
    set_size(&load, PTX_TYPE_B32, (unsigned)bytes / 4);
    set_size(&store, PTX_TYPE_B32, load.count);
    set_address(decoder, &store, &operands[0]);
    set_address(decoder, &load, &operands[1]);
    load.operand[MEMORY_LENGTH] =
        copied_length(decoder, has_length ? &operands[3] : NULL, load.bytes);
    for (unsigned i = 0; i < load.count; i++) {
        load.operand[i] = operand_temporary(decoder, PTX_TYPE_B32);
        store.operand[i] = as_input(load.operand[i]);
    }
    emit(decoder, &load);
    emit(decoder, &store);
}

/* cp.async copies at once, so there is never a group to wait for. */
static void decode_copy(struct decoder *decoder)
{
    static const struct choice waits[] = {
        {"commit_group", 0}, {"wait_all", 0}, {"wait_group", 1}, {NULL, 0}};
    if (!take_modifier(decoder, "async"))
        reject_unsupported(decoder, "this instruction");
    int operand_count = take_choice(decoder, waits, -1);
    if (operand_count < 0)
        decode_copy_to_shared(decoder);
    else
        expect_operands(decoder, (uint32_t)operand_count);
}

static const struct operation *take_atomic_operation(struct decoder *decoder, enum ptx_type type)
{
    static const char *const names[] = {"add",   "min",  "max",  "and",  "or", "xor",
                                        " exch", " cas", " inc", " dec", NULL};
    for (const char *const *name = names; *name; name++) {
        const struct operation *operation = operation_find(*name, type);
        if (operation && take_modifier(decoder, *name + (**name == ' ')))
            return operation;
    }
    reject_unsupported(decoder, "this atomic operation");
    return NULL;
}

static void decode_atomic(struct decoder *decoder)
{
    const struct ptx_operand *operands = decoder->instruction->operands;
    uint32_t results = strcmp(decoder->instruction->opcode, "atom") == 0;
    enum ptx_type type = take_type(decoder, PLAIN_TYPES | HALF_TYPES);
    const struct operation *operation = take_atomic_operation(decoder, type);
    if (!operation)
        return;
    struct op op = op_for_operation(decoder, operation, type);
    op.run = access_atomic;
    op.space = take_space(decoder);
    take_ordering(decoder, &op);
    if (type_in(type, HALF_TYPES))
        take_modifier(decoder, "noftz");
    set_size(&op, type, 1);
    uint32_t inputs = (uint32_t)strlen(operation->shape) - 2;
    if (!expect_operands(decoder, results + 1 + inputs + take_cache_hints(decoder)))
        return;
    set_address(decoder, &op, &operands[results]);
    for (uint32_t i = 1; i <= inputs; i++)
        op.operand[i] = operand_input(decoder, &operands[results + i], type);
    if (results)
        op.operand[0] = operand_output(decoder, &operands[0], type);
    emit(decoder, &op);
}

static void decode_fence(struct decoder *decoder)
{
    static const struct choice orderings[] = {
        {"sc", true}, {"acq_rel", true}, {"release", true}, {"acquire", false}, {NULL, 0}};
    struct op op = op_new(decoder, access_fence, 0);
    op.mode = take_scope(decoder);
    bool publishes = take_choice(decoder, orderings, true);
    if (expect_operands(decoder, 0) && publishes)
        emit(decoder, &op);
}

/* A prefetch cannot fault, so nothing of it is left. */
static void decode_prefetch(struct decoder *decoder)
{
    take_space(decoder);
    take_cache_hints(decoder);
    if (!take_modifier(decoder, "L1"))
        take_modifier(decoder, "L2");
    expect_operands(decoder, 1);
}

static void decode_convert_address(struct decoder *decoder)
{
    const uint64_t windows[] = {
        [SPACE_SHARED] = SHARED_WINDOW, [SPACE_LOCAL] = LOCAL_WINDOW, [SPACE_PARAM] = PARAM_WINDOW};
    bool leaves_generic = take_modifier(decoder, "to");
    enum space space = take_space(decoder);
    enum ptx_type type = take_type(decoder, TYPE(U64));
    if (space == SPACE_GENERIC)
        reject_unsupported(decoder, "this state space");
    if (space == SPACE_PARAM && !decoder->source->is_kernel)
        space = SPACE_LOCAL;
    if (!expect_operands(decoder, 2))
        return;
    const struct ptx_operand *operands = decoder->instruction->operands;
    EMIT(decoder, leaves_generic ? "sub" : "add", type, operand_output(decoder, &operands[0], type),
         operand_input(decoder, &operands[1], type), operand_constant(decoder, windows[space]));
}

static void decode_is_in_space(struct decoder *decoder)
{
    enum space space = take_space(decoder);
    if (space == SPACE_GENERIC || ptx_has_modifier(decoder->instruction, "const"))
        reject_unsupported(decoder, "a test for this state space");
    if (!expect_operands(decoder, 2))
        return;
    const struct ptx_operand *operands = decoder->instruction->operands;
    EMIT(decoder, " in space", PTX_TYPE_U64, operand_output(decoder, &operands[0], PTX_TYPE_PRED),
         operand_input(decoder, &operands[1], PTX_TYPE_U64), operand_constant(decoder, space));
}

const struct instruction_decoder memory_decoders[] = {
    {"ld", decode_load},
    {"ldu", decode_load},
    {"st", decode_store},
    {"cp", decode_copy},
    {"atom", decode_atomic},
    {"red", decode_atomic},
    {"membar", decode_fence},
    {"fence", decode_fence},
    {"prefetch", decode_prefetch},
    {"prefetchu", decode_prefetch},
    {"cvta", decode_convert_address},
    {"isspacep", decode_is_in_space},
    {NULL, NULL},
};
