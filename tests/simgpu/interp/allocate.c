/* Linear-scan allocation of a function's slots. A value lives from the first op to the last at
 * which some path still leads to a read of it. */
#include <errno.h>
#include <stdlib.h>

#include "common/util.h"
#include "tests/simgpu/interp/decoder.h"

/* Lists of numbers, all in one array. A list is the index of its first link plus 1, or 0. */
struct link {
    uint32_t value, next;
};

struct value {
    uint32_t first, last; /* ops */
    bool is_used;
    /* The blocks that read it before they overwrite it, and the blocks that overwrite it. */
    uint32_t readers, writers;
    uint32_t last_block; /* that is in either list already, plus 1 */
    int32_t slot;
};

struct block {
    uint32_t first, last;
    uint32_t predecessors;
    /* The last value found to be live on entry to this block, and to be overwritten in it. */
    int32_t live_in, overwrites;
};

struct step {
    uint32_t block;
    bool starts_block;
    uint32_t earliest; /* op that can run after this one */
    uint32_t births, deaths;
};

struct allocator {
    struct decoder *decoder;
    struct op *ops;
    uint32_t op_count, block_count;
    struct value *values;
    struct block *blocks;
    struct step *steps;
    uint32_t *stack;
    ARRAY(struct link) links;
};

#define FOR_EACH_LINK(link_, allocator, list)                                                      \
    for (const struct link *(link_) = link_at(allocator, list); (link_);                           \
         (link_) = link_at(allocator, (link_)->next))

static const struct link *link_at(const struct allocator *allocator, uint32_t list)
{
    return list ? &allocator->links.items[list - 1] : NULL;
}

static void prepend(struct allocator *allocator, uint32_t *list, uint32_t value)
{
    if (decoder_check(allocator->decoder,
                      ARRAY_PUSH(&allocator->links, (struct link){value, *list})))
        *list = (uint32_t)allocator->links.count;
}

static uint32_t target_count(const struct op *op)
{
    return op->kind == OP_BRANCH_TABLE ? op->target_count : op->kind == OP_BRANCH;
}

static uint32_t target_at(const struct allocator *allocator, const struct op *op, uint32_t index)
{
    uint32_t target = op->kind == OP_BRANCH ? op->target : op->targets[index];
    return target - allocator->decoder->function->first_op;
}

static bool is_unguarded(const struct op *op)
{
    return op->guard == SLOT_TRUE && !op->guard_flip;
}

static bool may_jump(const struct op *op)
{
    return target_count(op) || op->kind == OP_RETURN || op->kind == OP_EXIT;
}

static void find_blocks(struct allocator *allocator)
{
    struct step *steps = allocator->steps;
    steps[0].starts_block = true;
    for (uint32_t i = 0; i < allocator->op_count; i++) {
        const struct op *op = &allocator->ops[i];
        steps[i + 1].starts_block |= may_jump(op);
        for (uint32_t j = 0; j < target_count(op); j++)
            steps[target_at(allocator, op, j)].starts_block = true;
    }
    for (uint32_t i = 0; i < allocator->op_count; i++) {
        if (steps[i].starts_block)
            allocator->blocks[allocator->block_count++].first = i;
        steps[i].block = allocator->block_count - 1;
        allocator->blocks[steps[i].block].last = i;
    }
}

static void find_edges(struct allocator *allocator)
{
    struct step *steps = allocator->steps;
    uint32_t earliest = allocator->op_count;
    for (uint32_t i = allocator->op_count; i-- > 0;) {
        const struct op *op = &allocator->ops[i];
        earliest = (uint32_t)min_u64(earliest, i);
        for (uint32_t j = 0; j < target_count(op); j++) {
            uint32_t target = target_at(allocator, op, j);
            prepend(allocator, &allocator->blocks[steps[target].block].predecessors,
                    steps[i].block);
            earliest = (uint32_t)min_u64(earliest, target);
        }
        if (i + 1 < allocator->op_count && steps[i + 1].starts_block &&
            !(may_jump(op) && is_unguarded(op)))
            prepend(allocator, &allocator->blocks[steps[i + 1].block].predecessors, steps[i].block);
        steps[i].earliest = earliest;
    }
    /* One backward branch may lead to another. */
    for (uint32_t i = 0; i < allocator->op_count; i++)
        steps[i].earliest = steps[steps[i].earliest].earliest;
}

static void note_use(struct allocator *allocator, int32_t slot, uint32_t index, bool writes)
{
    if (slot < SLOT_FIRST_FREE)
        return;
    struct value *value = &allocator->values[slot];
    uint32_t block = allocator->steps[index].block;
    value->first = value->is_used ? value->first : index;
    value->last = index;
    value->is_used = true;
    /* A guarded write may leave the old value, but nothing reads a temporary without that guard. */
    bool overwrites = writes && (is_unguarded(&allocator->ops[index]) ||
                                 slot >= allocator->decoder->first_temporary);
    if (value->last_block == block + 1 || (writes && !overwrites))
        return;
    value->last_block = block + 1;
    prepend(allocator, overwrites ? &value->writers : &value->readers, block);
}

static void find_uses(struct allocator *allocator)
{
    for (uint32_t i = 0; i < allocator->op_count; i++) {
        const struct op *op = &allocator->ops[i];
        note_use(allocator, op->guard, i, false);
        for (unsigned j = OP_OPERANDS; j-- > 0;) {
            note_use(allocator, op->operand[j].low, i, j < op->outputs);
            note_use(allocator, op->operand[j].high, i, j < op->outputs);
        }
    }
}

/* Walks back from the value's reads to its writes. */
static void extend_life(struct allocator *allocator, int32_t slot)
{
    struct value *value = &allocator->values[slot];
    struct block *blocks = allocator->blocks;
    /* Before this, nothing can have been written to it. */
    uint32_t earliest = allocator->steps[value->first].earliest, depth = 0;
    FOR_EACH_LINK (writer, allocator, value->writers)
        blocks[writer->value].overwrites = slot;
    FOR_EACH_LINK (reader, allocator, value->readers) {
        blocks[reader->value].live_in = slot;
        allocator->stack[depth++] = reader->value;
    }
    while (depth) {
        const struct block *block = &blocks[allocator->stack[--depth]];
        value->first = (uint32_t)min_u64(value->first, max_u64(block->first, earliest));
        FOR_EACH_LINK (edge, allocator, block->predecessors) {
            struct block *before = &blocks[edge->value];
            value->last = (uint32_t)max_u64(value->last, before->last);
            if (before->live_in == slot || before->overwrites == slot || before->last < earliest)
                continue;
            before->live_in = slot;
            allocator->stack[depth++] = edge->value;
        }
    }
}

static void assign_slots(struct allocator *allocator)
{
    uint32_t free_count = 0, slot_count = SLOT_FIRST_FREE;
    for (const struct step *step = allocator->steps; step < allocator->steps + allocator->op_count;
         step++) {
        FOR_EACH_LINK (birth, allocator, step->births)
            allocator->values[birth->value].slot =
                (int32_t)(free_count ? allocator->stack[--free_count] : slot_count++);
        FOR_EACH_LINK (death, allocator, step->deaths)
            allocator->stack[free_count++] = (uint32_t)allocator->values[death->value].slot;
    }
    allocator->decoder->function->slot_count = slot_count;
}

static void renumber(const struct allocator *allocator, int32_t *slot)
{
    if (*slot >= SLOT_FIRST_FREE)
        *slot = allocator->values[*slot].slot;
}

static void allocate(struct allocator *allocator)
{
    find_blocks(allocator);
    find_edges(allocator);
    find_uses(allocator);
    for (int32_t slot = SLOT_FIRST_FREE; slot < allocator->decoder->next_temporary; slot++) {
        const struct value *value = &allocator->values[slot];
        if (!value->is_used)
            continue;
        extend_life(allocator, slot);
        prepend(allocator, &allocator->steps[value->first].births, (uint32_t)slot);
        prepend(allocator, &allocator->steps[value->last].deaths, (uint32_t)slot);
    }
    assign_slots(allocator);
    for (struct op *op = allocator->ops; op < allocator->ops + allocator->op_count; op++) {
        renumber(allocator, &op->guard);
        for (unsigned i = 0; i < OP_OPERANDS; i++) {
            renumber(allocator, &op->operand[i].low);
            renumber(allocator, &op->operand[i].high);
        }
    }
}

void allocate_slots(struct decoder *decoder)
{
    size_t op_count = decoder->function->op_count, value_count = (size_t)decoder->next_temporary;
    struct allocator allocator = {.decoder = decoder,
                                  .ops = decoder->module->ops.items + decoder->function->first_op,
                                  .op_count = (uint32_t)op_count,
                                  .values = calloc(value_count, sizeof(struct value)),
                                  .blocks = calloc(op_count + 1, sizeof(struct block)),
                                  .steps = calloc(op_count + 1, sizeof(struct step)),
                                  .stack = calloc(op_count + value_count, sizeof(uint32_t))};
    if (allocator.values && allocator.blocks && allocator.steps && allocator.stack)
        allocate(&allocator);
    else
        decoder_check(decoder, -ENOMEM);
    free(allocator.values);
    free(allocator.blocks);
    free(allocator.steps);
    free(allocator.stack);
    free(allocator.links.items);
}
