/* Follows each parameter's address through registers that are set only once. A load at a constant
 * offset reads the bytes whose registers are used; any other use of the address reads them all. */
#include "ptxrewrite/arguments.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/map.h"
#include "common/util.h"

struct place {
    const struct ptx_parameter_slot *slot; /* NULL if the value is no parameter's address */
    int64_t offset;
};

struct register_facts {
    uint32_t mentions, definitions;
    struct place place;
};

struct reader {
    struct map slots;                 /* by parameter */
    struct register_facts *registers; /* by number */
    ARRAY(struct ptx_parameter_slot) read;
    bool failed;
};

static void add_range(struct reader *reader, struct ptx_parameter_slot range)
{
    reader->failed |= range.bytes > 0 && ARRAY_PUSH(&reader->read, range) < 0;
}

static struct register_facts *facts_of(const struct reader *reader, const struct ptx_operand *reg)
{
    return &reader->registers[ptx_register_number(reg)];
}

static struct place place_of(const struct reader *reader, const struct ptx_operand *name)
{
    if (name->binding != PTX_BINDING_VARIABLE)
        return (struct place){0};
    struct place place =
        ptx_is_register(name)
            ? facts_of(reader, name)->place
            : (struct place){map_get(&reader->slots, (uintptr_t)name->variable), 0};
    place.offset = (int64_t)((uint64_t)place.offset + (uint64_t)name->value);
    return place;
}

static void count_mention(void *reader, const struct ptx_operand *name)
{
    if (ptx_is_register(name))
        facts_of(reader, name)->mentions++;
}

static void count_definition(void *reader, const struct ptx_operand *name)
{
    if (ptx_is_register(name))
        facts_of(reader, name)->definitions++;
}

static void count_registers(struct reader *reader, const struct ptx_instruction *instruction)
{
    if (instruction->guard)
        count_mention(reader, instruction->guard);
    ptx_visit_names(instruction->operands, instruction->operand_count, count_mention, reader);
    if (instruction->operand_count > 0 && instruction->operands[0].kind != PTX_OPERAND_ADDRESS)
        ptx_visit_names(instruction->operands, 1, count_definition, reader);
}

/* mov d, a, or add d, a, CONSTANT, where nothing else sets d. */
static bool is_sole_copy(const struct reader *reader, const struct ptx_instruction *instruction)
{
    const struct ptx_operand *operands = instruction->operands;
    bool copies = (instruction->operand_count == 2 && ptx_is_word(instruction->opcode, "mov")) ||
                  (instruction->operand_count == 3 && ptx_is_word(instruction->opcode, "add") &&
                   operands[2].kind == PTX_OPERAND_INTEGER);
    return copies && ptx_is_wide_register(&operands[0]) &&
           facts_of(reader, &operands[0])->definitions == 1;
}

static void follow_copy(struct reader *reader, const struct ptx_instruction *instruction)
{
    if (!is_sole_copy(reader, instruction))
        return;
    struct ptx_operand source = instruction->operands[1];
    if (instruction->operand_count == 3)
        source.value = (int64_t)((uint64_t)source.value + (uint64_t)instruction->operands[2].value);
    facts_of(reader, &instruction->operands[0])->place = place_of(reader, &source);
}

/* Of each value that ld.param loads; 0 for any other instruction. */
static uint32_t loaded_bytes(const struct ptx_instruction *instruction)
{
    if (!ptx_is_word(instruction->opcode, "ld") || instruction->operand_count != 2 ||
        instruction->operands[1].kind != PTX_OPERAND_ADDRESS ||
        !(ptx_has_modifier(instruction, "param") || ptx_has_modifier(instruction, "param::entry")))
        return 0;
    return ptx_value_bytes(instruction);
}

static bool is_unused(const struct reader *reader, const struct ptx_operand *result)
{
    return ptx_is_register(result) ? facts_of(reader, result)->mentions == 1
                                   : result->name && strcmp(result->name, "_") == 0;
}

/* False unless the instruction loads from a known place within a parameter. */
static bool note_load(struct reader *reader, const struct ptx_instruction *instruction)
{
    uint32_t bytes = loaded_bytes(instruction);
    if (bytes == 0)
        return false;
    struct place place = place_of(reader, instruction->operands[1].items);
    const struct ptx_operand *results = instruction->operands;
    uint32_t count = 1;
    if (results->kind == PTX_OPERAND_VECTOR) {
        count = results->count;
        results = results->items;
    } else if (ptx_is_register(results)) {
        bytes *= results->variable->vector;
    }
    if (!place.slot || place.offset < 0 ||
        place.offset > (int64_t)place.slot->bytes - (int64_t)count * bytes)
        return false;

    uint32_t start = place.slot->offset + (uint32_t)place.offset;
    for (uint32_t i = 0; i < count; i++)
        if (!is_unused(reader, &results[i]))
            add_range(reader, (struct ptx_parameter_slot){start + i * bytes, bytes});
    return true;
}

static void note_escape(void *reader, const struct ptx_operand *name)
{
    struct place place = place_of(reader, name);
    if (place.slot)
        add_range(reader, *place.slot);
}

static void note_reads(struct reader *reader, const struct ptx_instruction *instruction)
{
    bool was_followed =
        is_sole_copy(reader, instruction) && facts_of(reader, instruction->operands)->place.slot;
    if (!was_followed && !note_load(reader, instruction))
        ptx_visit_names(instruction->operands, instruction->operand_count, note_escape, reader);
}

static void read_kernel(struct reader *reader, const struct ptx_function *kernel,
                        const struct ptx_parameter_slot *slots)
{
    static void (*const steps[])(struct reader *, const struct ptx_instruction *) = {
        count_registers, follow_copy, note_reads};
    reader->registers = calloc(kernel->register_count + 1, sizeof *reader->registers);
    reader->failed = !reader->registers;
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        reader->failed |=
            map_put(&reader->slots, (uintptr_t)kernel->parameters[i], (void *)&slots[i]) < 0;

    for (size_t step = 0; step < COUNT_OF(steps) && !reader->failed; step++)
        for (const struct ptx_statement *statement = kernel->body; statement;
             statement = statement->next)
            if (statement->kind == PTX_STATEMENT_INSTRUCTION)
                steps[step](reader, &statement->instruction);
    map_release(&reader->slots, NULL);
    free(reader->registers);
}

static int compare_offsets(const void *a, const void *b)
{
    const struct ptx_parameter_slot *first = a, *second = b;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

/* Returns how many are left. */
static uint32_t merge(struct ptx_parameter_slot *ranges, size_t count)
{
    qsort(ranges, count, sizeof *ranges, compare_offsets);
    struct ptx_parameter_slot *last = ranges;
    for (const struct ptx_parameter_slot *next = ranges + 1; next < ranges + count; next++) {
        if (next->offset > last->offset + last->bytes)
            *++last = *next;
        last->bytes = (uint32_t)max_u64(last->bytes, next->offset + next->bytes - last->offset);
    }
    return (uint32_t)(last - ranges) + 1;
}

int arguments_read(const struct ptx_function *kernel, const struct ptx_parameter_slot *slots,
                   uint32_t slot_count, struct arena *arena, struct argument_ranges *ranges)
{
    struct reader reader = {0};
    if (kernel)
        read_kernel(&reader, kernel, slots);
    for (uint32_t i = 0; !kernel && i < slot_count; i++)
        add_range(&reader, slots[i]);

    *ranges = (struct argument_ranges){0};
    if (reader.read.count > 0) {
        ranges->count = merge(reader.read.items, reader.read.count);
        ranges->items = arena_copy(arena, reader.read.items, ranges->count * sizeof *ranges->items);
        reader.failed |= !ranges->items;
    }
    free(reader.read.items);
    return reader.failed ? -ENOMEM : 0;
}
