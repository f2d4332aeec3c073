/* Copies the kernel's body, and each callee's at each call, under new names. The parameters of an
 * inlined call become registers of 64 bits. A function's variables in memory are declared once for
 * all of its copies, since without recursion no two of those are active together. */
#include "ptxrewrite/flatten.h"

#include <errno.h>
#include <string.h>

#include "common/map.h"
#include "common/util.h"
#include "ptxrewrite/emitter.h"

enum {
    MAX_STATEMENTS = 1 << 18,
    MAX_CALL_DEPTH = 64,
    WORD_BYTES = 8,
};

struct flattener {
    struct emitter emitter;
    struct flattened *result;
    struct map variables; /* by the old variable in memory, the new one's name */
    uint32_t names, statements;
    struct error *why;
    bool has_refused;
};

/* One copy of a function. */
struct instance {
    struct flattener *flattener;
    const struct instance *caller;
    const struct ptx_function *function;
    uint32_t depth;
    struct map registers; /* by number plus 1, the new one's name */
    struct map labels;    /* by the old statement, the new one */
    struct map words;     /* by a call's parameter, the array of registers that stands for it */
    struct map passed;    /* by a parameter of an external call, the new one's name */
    struct ptx_statement *end;
};

static void copy_body(struct instance *instance, const struct ptx_statement *body);

static void refuse(struct flattener *flattener, const char *reason, const char *name)
{
    if (!flattener->has_refused)
        error_set(flattener->why, 0, "%s `%s`", reason, name);
    flattener->has_refused = true;
}

static bool has_stopped(const struct flattener *flattener)
{
    return flattener->has_refused || flattener->emitter.failed;
}

static void remember(struct flattener *flattener, struct map *map, uint64_t key, void *value)
{
    flattener->emitter.failed |= !value || map_put(map, key, value) < 0;
}

static struct ptx_operand remember_name(struct flattener *flattener, struct map *map, uint64_t key,
                                        struct ptx_operand name)
{
    remember(flattener, map, key, emit_copy(&flattener->emitter, &name, sizeof name));
    return name;
}

static struct ptx_operand new_register(struct flattener *flattener, enum ptx_type type)
{
    return emit_register(&flattener->emitter, type, "r", flattener->names++);
}

static struct ptx_operand register_for(struct instance *instance, const struct ptx_variable *old,
                                       uint32_t index)
{
    uint64_t key = old->first_register + index + 1;
    const struct ptx_operand *known = map_get(&instance->registers, key);
    if (known)
        return *known;
    struct ptx_operand name = new_register(instance->flattener, old->type);
    if (name.variable)
        name.variable->vector = old->vector;
    return remember_name(instance->flattener, &instance->registers, key, name);
}

/* The new name ends with the old one, by which LLVM's frames are known. */
static struct ptx_variable renamed(struct flattener *flattener, const struct ptx_variable *old)
{
    struct emitter *emitter = &flattener->emitter;
    struct ptx_variable variable = *old;
    variable.function = emitter->function;
    variable.name = arena_printf(&emitter->module->arena, "%sv%u_%s", emitter->prefix,
                                 flattener->names++, old->name + (old->name[0] == '%'));
    emitter->failed |= !variable.name;
    return variable;
}

static struct ptx_operand variable_for(struct instance *instance, const struct ptx_operand *name)
{
    struct flattener *flattener = instance->flattener;
    const struct ptx_variable *old = name->variable;
    if (old->space == PTX_SPACE_REG)
        return register_for(instance, old, name->index);
    if (map_get(&instance->words, (uintptr_t)old))
        refuse(flattener, "takes the address of the parameter", old->name);
    if (old->is_range)
        refuse(flattener, "uses the range of variables", old->name);

    const struct ptx_operand *known = map_get(&instance->passed, (uintptr_t)old)
                                          ?: map_get(&flattener->variables, (uintptr_t)old);
    if (known)
        return *known;
    if (!old->function || old->space == PTX_SPACE_PARAM)
        return *name;
    return remember_name(flattener, &flattener->variables, (uintptr_t)old,
                         emit_variable(&flattener->emitter, renamed(flattener, old)));
}

static struct ptx_statement *new_label(struct flattener *flattener)
{
    uint32_t number = flattener->result->label_count++;
    struct ptx_statement label = {.kind = PTX_STATEMENT_LABEL,
                                  .label = {emit_name(&flattener->emitter, "l", number), number}};
    return emit_copy(&flattener->emitter, &label, sizeof label);
}

static struct ptx_operand label_name(struct ptx_statement *label)
{
    return (struct ptx_operand){.kind = PTX_OPERAND_NAME,
                                .binding = PTX_BINDING_LABEL,
                                .name = label ? label->label.name : NULL,
                                .label = label};
}

/* A list of targets starts as a label too; both open with their name. */
static struct ptx_statement *label_for(struct instance *instance, const struct ptx_statement *old)
{
    struct ptx_statement *label = map_get(&instance->labels, (uintptr_t)old);
    if (!label) {
        label = new_label(instance->flattener);
        remember(instance->flattener, &instance->labels, (uintptr_t)old, label);
    }
    return label;
}

static struct ptx_operand *copy_operands(struct instance *instance, const struct ptx_operand *old,
                                         uint32_t count);

static struct ptx_operand copy_operand(struct instance *instance, const struct ptx_operand *old)
{
    struct ptx_operand operand = *old;
    if (old->kind != PTX_OPERAND_NAME) {
        operand.items = copy_operands(instance, old->items, old->count);
    } else if (old->binding == PTX_BINDING_LABEL) {
        operand = label_name(label_for(instance, old->label));
    } else if (old->binding == PTX_BINDING_VARIABLE) {
        struct ptx_operand name = variable_for(instance, old);
        operand.name = name.name;
        operand.variable = name.variable;
        operand.index = 0;
    }
    return operand;
}

static struct ptx_operand *copy_operands(struct instance *instance, const struct ptx_operand *old,
                                         uint32_t count)
{
    struct ptx_operand *operands =
        count ? emit_copy(&instance->flattener->emitter, old, count * sizeof *old) : NULL;
    for (uint32_t i = 0; operands && i < count; i++)
        operands[i] = copy_operand(instance, &old[i]);
    return operands;
}

static struct ptx_operand *copy_guard(struct instance *instance, const struct ptx_instruction *old)
{
    return copy_operands(instance, old->guard, old->guard != NULL);
}

static struct ptx_statement *place_copy(struct instance *instance, struct ptx_statement statement)
{
    struct emitter *emitter = &instance->flattener->emitter;
    struct ptx_statement *placed = emit_copy(emitter, &statement, sizeof statement);
    emit_statement(emitter, placed);
    return placed;
}

/* Parameters as registers */

static struct ptx_operand new_bits(struct flattener *flattener, uint32_t bytes)
{
    return new_register(flattener, bytes == 8   ? PTX_TYPE_B64
                                   : bytes == 4 ? PTX_TYPE_B32
                                                : PTX_TYPE_B16);
}

static void move_bits(struct flattener *flattener, uint32_t bytes, struct ptx_operand to,
                      struct ptx_operand from)
{
    EMIT(&flattener->emitter, NULL,
         bytes == 8   ? "mov.b64"
         : bytes == 4 ? "mov.b32"
                      : "mov.b16",
         to, from);
}

/* A register may be wider than the value that it stores or loads. */
static uint32_t width_of(const struct ptx_operand *operand, uint32_t value_bytes)
{
    return (uint32_t)max_u64(
        ptx_is_register(operand) ? ptx_type_bytes(operand->variable->type) : value_bytes, 2);
}

/* Where a value lies in its parameter. */
struct field {
    struct ptx_operand word;
    uint32_t first_bit, bytes;
    bool is_alone, is_signed;
};

static void store_field(struct flattener *flattener, struct field field, struct ptx_operand value)
{
    struct emitter *emitter = &flattener->emitter;
    uint32_t width = width_of(&value, field.bytes);
    bool fills_word = field.is_alone || field.bytes == WORD_BYTES;
    struct ptx_operand wide = fills_word ? field.word : new_bits(flattener, WORD_BYTES);
    struct ptx_operand bits = width == WORD_BYTES ? wide : new_bits(flattener, width);
    move_bits(flattener, width, bits, value);
    if (width != WORD_BYTES)
        EMIT(emitter, NULL, width == 4 ? "cvt.u64.u32" : "cvt.u64.u16", wide, bits);
    if (!fills_word)
        EMIT(emitter, NULL, "bfi.b64", field.word, wide, field.word, emit_integer(field.first_bit),
             emit_integer(8 * (int64_t)field.bytes));
}

static void load_field(struct flattener *flattener, struct field field, struct ptx_operand result)
{
    struct emitter *emitter = &flattener->emitter;
    uint32_t width = width_of(&result, field.bytes);
    struct ptx_operand bits = field.word;
    if (field.first_bit || width != field.bytes) {
        bits = new_bits(flattener, WORD_BYTES);
        EMIT(emitter, NULL, field.is_signed ? "bfe.s64" : "bfe.u64", bits, field.word,
             emit_integer(field.first_bit), emit_integer(8 * (int64_t)field.bytes));
    }
    if (width != WORD_BYTES) {
        struct ptx_operand wide = bits;
        bits = new_bits(flattener, width);
        EMIT(emitter, NULL, width == 4 ? "cvt.u32.u64" : "cvt.u16.u64", bits, wide);
    }
    move_bits(flattener, width, result, bits);
}

static bool is_signed(const struct ptx_instruction *load)
{
    return ptx_has_modifier(load, "s8") || ptx_has_modifier(load, "s16") ||
           ptx_has_modifier(load, "s32");
}

static bool fits_a_word(const struct ptx_operand *value, uint64_t offset, uint32_t bytes)
{
    if (bytes == 0 || bytes > WORD_BYTES || offset % bytes != 0)
        return false;
    return !ptx_is_register(value) ||
           (value->variable->vector == 1 && ptx_type_bytes(value->variable->type) > 1);
}

/* Gives whether it is a load or store of a parameter that has become registers. */
static bool copy_parameter_access(struct instance *instance, const struct ptx_instruction *old)
{
    bool is_store = strcmp(old->opcode, "st") == 0;
    if ((!is_store && strcmp(old->opcode, "ld") != 0) || old->operand_count != 2 || old->guard)
        return false;
    const struct ptx_operand *address = &old->operands[!is_store],
                             *values = &old->operands[is_store];
    if (address->kind != PTX_OPERAND_ADDRESS || address->items->binding != PTX_BINDING_VARIABLE)
        return false;
    const struct ptx_variable *parameter = address->items->variable;
    const struct ptx_operand *words = map_get(&instance->words, (uintptr_t)parameter);
    if (!words)
        return false;

    bool is_vector = values->kind == PTX_OPERAND_VECTOR;
    uint32_t bytes = ptx_value_bytes(old);
    uint64_t offset = (uint64_t)address->items->value, size = ptx_variable_bytes(parameter);
    for (uint32_t i = 0; i < (is_vector ? values->count : 1); i++, offset += bytes) {
        const struct ptx_operand *value = is_vector ? &values->items[i] : values;
        if (offset >= size || !fits_a_word(value, offset, bytes)) {
            refuse(instance->flattener, "makes an unusual access to the parameter",
                   parameter->name);
            break;
        }
        struct field field = {words[offset / WORD_BYTES], offset % WORD_BYTES * 8, bytes,
                              size == bytes, is_signed(old)};
        if (is_store)
            store_field(instance->flattener, field, copy_operand(instance, value));
        else if (ptx_is_register(value))
            load_field(instance->flattener, field, copy_operand(instance, value));
    }
    return true;
}

static void declare_parameter(struct instance *instance, const struct ptx_variable *old)
{
    struct flattener *flattener = instance->flattener;
    struct emitter *emitter = &flattener->emitter;
    struct ptx_operand *passed = map_get(&instance->passed, (uintptr_t)old);
    if (passed) {
        struct ptx_variable variable = renamed(flattener, old);
        passed->name = variable.name;
        passed->variable = emit_copy(emitter, &variable, sizeof variable);
        place_copy(instance, (struct ptx_statement){.kind = PTX_STATEMENT_VARIABLE,
                                                    .variable = passed->variable});
        return;
    }

    uint64_t count = divide_up(min_u64(ptx_variable_bytes(old), MAX_STATEMENTS), WORD_BYTES);
    if (count * WORD_BYTES < ptx_variable_bytes(old))
        refuse(flattener, "passes too much in the parameter", old->name);
    struct ptx_operand *words =
        arena_allocate(&emitter->module->arena, (count + 1) * sizeof *words);
    remember(flattener, &instance->words, (uintptr_t)old, words);
    flattener->statements += count;
    for (uint64_t i = 0; words && i < count; i++) {
        words[i] = new_bits(flattener, WORD_BYTES);
        /* A structure is filled piece by piece, and must not seem to be alive before. */
        if (old->dimension_count)
            move_bits(flattener, WORD_BYTES, words[i], emit_integer(0));
    }
}

/* Calls */

static const struct ptx_function *inlined_callee(const struct ptx_instruction *instruction)
{
    const struct ptx_operand *callee = ptx_call_operands(instruction).callee;
    bool is_call = strcmp(instruction->opcode, "call") == 0;
    return is_call && callee && callee->binding == PTX_BINDING_FUNCTION &&
                   callee->function->has_body
               ? callee->function
               : NULL;
}

static void note_passed(void *context, const struct ptx_operand *name)
{
    struct instance *instance = context;
    if (name->binding == PTX_BINDING_VARIABLE && name->variable->space == PTX_SPACE_PARAM)
        remember_name(instance->flattener, &instance->passed, (uintptr_t)name->variable, *name);
}

static void move_register(struct flattener *flattener, const struct ptx_variable *formal,
                          struct ptx_operand to, struct ptx_operand from)
{
    uint32_t bytes = ptx_type_bytes(formal->type);
    if (formal->type == PTX_TYPE_PRED)
        EMIT(&flattener->emitter, NULL, "mov.pred", to, from);
    else if (formal->vector == 1 && bytes > 1 && bytes <= WORD_BYTES)
        move_bits(flattener, bytes, to, from);
    else
        refuse(flattener, "passes an unusual register as", formal->name);
}

static void bind_words(struct instance *caller, struct instance *callee,
                       const struct ptx_variable *formal, const struct ptx_operand *actual)
{
    struct ptx_operand *words = actual->binding == PTX_BINDING_VARIABLE
                                    ? map_get(&caller->words, (uintptr_t)actual->variable)
                                    : NULL;
    if (words && ptx_variable_bytes(actual->variable) == ptx_variable_bytes(formal))
        remember(caller->flattener, &callee->words, (uintptr_t)formal, words);
    else
        refuse(caller->flattener, "passes something else than a like parameter as", formal->name);
}

static void pass_arguments(struct instance *caller, struct instance *callee, struct ptx_call call)
{
    const struct ptx_function *function = callee->function;
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct ptx_variable *formal = function->parameters[i];
        const struct ptx_operand *actual = &call.arguments->items[i];
        if (formal->space == PTX_SPACE_REG)
            move_register(caller->flattener, formal, register_for(callee, formal, 0),
                          copy_operand(caller, actual));
        else
            bind_words(caller, callee, formal, actual);
    }
    for (uint32_t i = 0; i < function->result_count; i++)
        if (function->results[i]->space != PTX_SPACE_REG)
            bind_words(caller, callee, function->results[i], &call.results->items[i]);
}

static void take_results(struct instance *caller, struct instance *callee, struct ptx_call call)
{
    for (uint32_t i = 0; i < callee->function->result_count; i++) {
        const struct ptx_variable *formal = callee->function->results[i];
        if (formal->space == PTX_SPACE_REG)
            move_register(caller->flattener, formal, copy_operand(caller, &call.results->items[i]),
                          register_for(callee, formal, 0));
    }
}

static void release_instance(struct instance *instance)
{
    map_release(&instance->registers, NULL);
    map_release(&instance->labels, NULL);
    map_release(&instance->words, NULL);
    map_release(&instance->passed, NULL);
}

static bool may_inline(const struct instance *caller, const struct ptx_function *function,
                       struct ptx_call call)
{
    struct flattener *flattener = caller->flattener;
    for (const struct instance *active = caller; active; active = active->caller)
        if (active->function == function)
            refuse(flattener, "reaches the recursive function", function->name);
    if (caller->depth == MAX_CALL_DEPTH)
        refuse(flattener, "has calls that nest too deeply, down to", function->name);
    if ((call.arguments ? call.arguments->count : 0) != function->parameter_count ||
        (call.results ? call.results->count : 0) != function->result_count)
        refuse(flattener, "passes the wrong number of arguments to", function->name);
    return !has_stopped(flattener);
}

static void inline_call(struct instance *caller, const struct ptx_instruction *old)
{
    struct flattener *flattener = caller->flattener;
    struct ptx_call call = ptx_call_operands(old);
    if (!may_inline(caller, call.callee->function, call))
        return;

    struct instance callee = {flattener, caller, call.callee->function, caller->depth + 1,
                              .end = new_label(flattener)};
    struct ptx_operand *guard = copy_guard(caller, old);
    struct ptx_statement *skipped = guard ? new_label(flattener) : NULL;
    if (guard) {
        guard->negated = !guard->negated;
        EMIT(&flattener->emitter, guard, "bra", label_name(skipped));
    }
    pass_arguments(caller, &callee, call);
    copy_body(&callee, callee.function->body);
    emit_statement(&flattener->emitter, callee.end);
    take_results(caller, &callee, call);
    emit_statement(&flattener->emitter, skipped);
    release_instance(&callee);
}

/* Statements */

static void copy_instruction(struct instance *instance, struct ptx_statement statement)
{
    struct ptx_instruction *instruction = &statement.instruction;
    if (inlined_callee(instruction)) {
        inline_call(instance, instruction);
    } else if (instance->end && strcmp(instruction->opcode, "ret") == 0) {
        EMIT(&instance->flattener->emitter, copy_guard(instance, instruction), "bra",
             label_name(instance->end));
    } else if (!copy_parameter_access(instance, instruction)) {
        instruction->guard = copy_guard(instance, instruction);
        instruction->operands =
            copy_operands(instance, instruction->operands, instruction->operand_count);
        place_copy(instance, statement);
    }
}

static void copy_label(struct instance *instance, const struct ptx_statement *old)
{
    struct ptx_statement *label = label_for(instance, old);
    if (label && old->kind == PTX_STATEMENT_TARGETS) {
        label->kind = old->kind;
        label->targets =
            (struct ptx_targets){label->label.name, old->targets.are_functions, old->targets.count,
                                 copy_operands(instance, old->targets.items, old->targets.count)};
    }
    emit_statement(&instance->flattener->emitter, label);
}

static void copy_mark(struct flattener *flattener)
{
    struct emitter *emitter = &flattener->emitter;
    struct ptx_statement **link = emitter->place;
    EMIT(emitter, NULL, "barrier.sync", emit_integer(0));
    emitter->failed |= ARRAY_PUSH(&flattener->result->marked, *link) < 0;
}

static void copy_statement(struct instance *instance, const struct ptx_statement *old)
{
    if (old->kind == PTX_STATEMENT_INSTRUCTION)
        copy_instruction(instance, *old);
    else if (old->kind == PTX_STATEMENT_LABEL || old->kind == PTX_STATEMENT_TARGETS)
        copy_label(instance, old);
    else if (old->kind == PTX_STATEMENT_DIRECTIVE)
        place_copy(instance, *old);
    else if (flatten_is_mark(old))
        copy_mark(instance->flattener);
    else if (old->kind == PTX_STATEMENT_VARIABLE && old->variable->space == PTX_SPACE_PARAM)
        declare_parameter(instance, old->variable);
}

static void copy_body(struct instance *instance, const struct ptx_statement *body)
{
    struct flattener *flattener = instance->flattener;
    for (const struct ptx_statement *old = body; old; old = old->next)
        if (old->kind == PTX_STATEMENT_INSTRUCTION &&
            strcmp(old->instruction.opcode, "call") == 0 && !inlined_callee(&old->instruction))
            ptx_visit_names(old->instruction.operands, old->instruction.operand_count, note_passed,
                            instance);

    for (const struct ptx_statement *old = body; old && !has_stopped(flattener); old = old->next) {
        if (++flattener->statements > MAX_STATEMENTS)
            refuse(flattener, "grows too large with a copy of", instance->function->name);
        copy_statement(instance, old);
    }
}

bool flatten_is_mark(const struct ptx_statement *statement)
{
    return statement->kind == PTX_STATEMENT_VARIABLE &&
           strcmp(statement->variable->name, "pkft_safepoint") == 0;
}

int flatten_kernel(struct ptx_module *module, struct ptx_function *kernel, struct flattened *result,
                   struct error *why)
{
    struct flattener flattener = {.result = result, .why = why};
    struct instance instance = {.flattener = &flattener, .function = kernel};
    const struct ptx_statement *body = kernel->body;
    *result = (struct flattened){0};
    emitter_start(&flattener.emitter, module);
    kernel->body = NULL;
    kernel->register_count = 0;
    emitter_enter(&flattener.emitter, kernel);

    copy_body(&instance, body);
    place_copy(&instance, (struct ptx_statement){.kind = PTX_STATEMENT_INSTRUCTION,
                                                 .instruction.opcode = "ret"});
    release_instance(&instance);
    map_release(&flattener.variables, NULL);
    return flattener.emitter.failed ? -ENOMEM : flattener.has_refused ? -ENOTSUP : 0;
}
