/* Liveness is found register by register, walking back from each reader to the writers, so its cost
 * is the sum of the live ranges. */
#include "ptxrewrite/flow.h"

#include <errno.h>

bool flow_is_among(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

void *flow_allocate(struct flow *flow, size_t count, size_t item_bytes)
{
    void *items = arena_allocate(flow->arena, (count + 1) * item_bytes);
    flow->failed |= !items;
    return items;
}

static void flow_push(struct flow *flow, struct link **list, uint32_t number)
{
    struct link *link = arena_copy(flow->arena, &(struct link){number, *list}, sizeof *link);
    flow->failed |= !link;
    if (link)
        *list = link;
}

const struct ptx_operand *flow_result(const struct ptx_instruction *instruction)
{
    if (instruction->operand_count == 0 || instruction->operands->kind == PTX_OPERAND_ADDRESS ||
        instruction->operands->kind == PTX_OPERAND_ELEMENT)
        return NULL;
    if (flow_is(instruction, " bar barrier "))
        return ptx_has_modifier(instruction, "red") ? instruction->operands : NULL;
    return flow_is(instruction, " bra brx nanosleep pmevent stackrestore ") ? NULL
                                                                            : instruction->operands;
}

struct visit {
    struct flow *flow;
    uint32_t node;
};

static void add_read(struct flow *flow, uint32_t node, uint32_t number)
{
    flow_push(flow, &flow->nodes[node].reads, number);
    flow_push(flow, &flow->registers[number].readers, node);
}

static void add_write(struct flow *flow, uint32_t node, uint32_t number, bool is_whole)
{
    flow_push(flow, &flow->nodes[node].writes, number);
    flow_push(flow, &flow->registers[number].writers, node);
    if (is_whole && !flow_instruction(flow, node)->guard)
        flow_push(flow, &flow->nodes[node].kills, number);
}

static void note_read(void *context, const struct ptx_operand *name)
{
    const struct visit *visit = context;
    if (ptx_is_register(name))
        add_read(visit->flow, visit->node, ptx_register_number(name));
}

static void note_write(void *context, const struct ptx_operand *name)
{
    const struct visit *visit = context;
    if (ptx_is_register(name))
        add_write(visit->flow, visit->node, ptx_register_number(name), !name->component);
}

static void note_registers(struct flow *flow, uint32_t node)
{
    const struct ptx_instruction *instruction = flow_instruction(flow, node);
    struct visit visit = {flow, node};
    uint32_t results = flow_result(instruction) != NULL, carry = flow->register_count - 1;
    ptx_visit_names(instruction->guard, instruction->guard != NULL, note_read, &visit);
    ptx_visit_names(instruction->operands, results, note_write, &visit);
    if (instruction->operand_count > results)
        ptx_visit_names(instruction->operands + results, instruction->operand_count - results,
                        note_read, &visit);
    if (flow_is(instruction, " addc subc madc "))
        add_read(flow, node, carry);
    if (ptx_has_modifier(instruction, "cc"))
        add_write(flow, node, carry, true);
}

static void connect(struct flow *flow, uint32_t from, uint32_t to)
{
    flow_push(flow, &flow->nodes[from].successors, to);
    flow_push(flow, &flow->nodes[to].predecessors, from);
}

static void connect_targets(struct flow *flow, uint32_t node, const struct ptx_operand *targets,
                            uint32_t count, const uint32_t *labelled, bool may_be_list)
{
    for (const struct ptx_operand *target = targets; target < targets + count; target++) {
        if (target->kind != PTX_OPERAND_NAME || target->binding != PTX_BINDING_LABEL)
            continue;
        const struct ptx_statement *label = target->label;
        if (label->kind == PTX_STATEMENT_LABEL)
            connect(flow, node, labelled[label->label.number]);
        else if (may_be_list)
            connect_targets(flow, node, label->targets.items, label->targets.count, labelled,
                            false);
    }
}

/* A trap ends the whole grid, so it leads nowhere. */
static void connect_node(struct flow *flow, uint32_t node, const uint32_t *labelled)
{
    const struct ptx_instruction *instruction = flow_instruction(flow, node);
    if (flow_is(instruction, " bra brx ") && instruction->operand_count)
        connect_targets(flow, node, instruction->operands, instruction->operand_count, labelled,
                        true);
    if (flow_is(instruction, " ret exit "))
        connect(flow, node, flow->node_count);
    if (instruction->guard || !flow_is(instruction, " bra brx ret exit trap "))
        connect(flow, node, node + 1);
}

static void note_unsteady_name(void *found, const struct ptx_operand *name)
{
    *(bool *)found |= name->binding != PTX_BINDING_VARIABLE &&
                      !flow_is_among(name->name, " %tid %ntid %ctaid %nctaid %laneid %envreg1 "
                                                 "%envreg2 %dynamic_smem_size %lanemask_eq "
                                                 "%lanemask_lt %lanemask_le %lanemask_gt "
                                                 "%lanemask_ge ");
}

static void note_call_parameter(void *found, const struct ptx_operand *name)
{
    if (name->binding != PTX_BINDING_VARIABLE || name->variable->space != PTX_SPACE_PARAM)
        return;
    const struct ptx_function *kernel = name->variable->function;
    bool is_own = false;
    for (uint32_t i = 0; kernel && i < kernel->parameter_count; i++)
        is_own |= kernel->parameters[i] == name->variable;
    *(bool *)found |= !is_own;
}

/* Arithmetic on floats stays where it is, because moving it could change what ptxas fuses. */
static bool is_pure(const struct ptx_instruction *instruction)
{
    bool is_unsteady = false;
    ptx_visit_names(instruction->operands, instruction->operand_count, note_unsteady_name,
                    &is_unsteady);
    ptx_visit_names(instruction->operands, instruction->operand_count, note_call_parameter,
                    &is_unsteady);
    if (is_unsteady || instruction->guard)
        return false;
    if (flow_is(instruction, " ld "))
        return (ptx_has_modifier(instruction, "param") || ptx_has_modifier(instruction, "const")) &&
               instruction->operand_count == 2 &&
               instruction->operands[1].kind == PTX_OPERAND_ADDRESS;
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (flow_is_among(instruction->modifiers[i], " f16 f16x2 bf16 bf16x2 f32 f32x2 f64 cc "))
            return flow_is(instruction, " mov ");
    return flow_is(instruction, " mov cvt cvta add sub mul mad neg not and or xor shl shr bfi bfe "
                                "min max setp selp ");
}

static bool holds_variable_address(const struct flow *flow, uint32_t number)
{
    const struct node *writer = &flow->nodes[flow->registers[number].writers->number];
    return flow_is(&writer->statement->instruction, " mov ") && !writer->reads;
}

/* Every thread computes an invariant, so a load with an index is none: a branch may guard it. */
static bool gives_invariants(const struct flow *flow, const struct node *node)
{
    bool is_load = flow_is(&node->statement->instruction, " ld ");
    FOR_EACH_LINK (read, node->reads)
        if (!flow->registers[read->number].is_invariant ||
            (is_load && !holds_variable_address(flow, read->number)))
            return false;
    FOR_EACH_LINK (write, node->writes) {
        const struct flow_register *written = &flow->registers[write->number];
        if (written->writers->next || !written->variable || written->variable->vector > 1)
            return false;
    }
    return is_pure(&node->statement->instruction);
}

/* In the order of the text, which is therefore also one in which they can be computed. */
static void find_invariants(struct flow *flow)
{
    for (const struct node *node = flow->nodes; node->statement; node++)
        if (gives_invariants(flow, node))
            FOR_EACH_LINK (write, node->writes)
                flow->registers[write->number].is_invariant = true;
}

static void list_statements(struct flow *flow, struct ptx_function *kernel, uint32_t *labelled)
{
    uint32_t count = 0;
    for (struct ptx_statement *statement = kernel->body; statement; statement = statement->next) {
        if (statement->kind == PTX_STATEMENT_INSTRUCTION)
            flow->nodes[count++].statement = statement;
        else if (statement->kind == PTX_STATEMENT_LABEL)
            labelled[statement->label.number] = count;
        else if (statement->kind == PTX_STATEMENT_VARIABLE &&
                 statement->variable->space == PTX_SPACE_REG)
            flow->registers[statement->variable->first_register].variable = statement->variable;
    }
}

int flow_build(struct flow *flow, struct arena *arena, struct ptx_function *kernel,
               uint32_t label_count)
{
    *flow = (struct flow){.arena = arena, .register_count = kernel->register_count + 1};
    for (const struct ptx_statement *each = kernel->body; each; each = each->next)
        flow->node_count += each->kind == PTX_STATEMENT_INSTRUCTION;
    flow->nodes = flow_allocate(flow, flow->node_count + 1, sizeof *flow->nodes);
    flow->registers = flow_allocate(flow, flow->register_count, sizeof *flow->registers);
    uint32_t *labelled = flow_allocate(flow, label_count, sizeof *labelled);
    if (!flow->nodes || !flow->registers || !labelled)
        return -ENOMEM;

    list_statements(flow, kernel, labelled);
    for (uint32_t node = 0; node < flow->node_count; node++) {
        note_registers(flow, node);
        connect_node(flow, node, labelled);
    }
    if (!flow->failed)
        find_invariants(flow);
    return flow->failed ? -ENOMEM : 0;
}

bool flow_has(const struct link *list, uint32_t number)
{
    FOR_EACH_LINK (each, list)
        if (each->number == number)
            return true;
    return false;
}

/* `seen` is the register's number plus 1 at each node before which it is alive. */
static void follow_register(struct flow *flow, uint32_t number, uint32_t *seen, uint32_t *stack)
{
    uint32_t count = 0;
    FOR_EACH_LINK (reader, flow->registers[number].readers) {
        if (seen[reader->number] != number + 1)
            stack[count++] = reader->number;
        seen[reader->number] = number + 1;
    }
    while (count) {
        struct node *node = &flow->nodes[stack[--count]];
        if (node->is_safepoint)
            flow_push(flow, &node->alive, number);
        FOR_EACH_LINK (before, node->predecessors) {
            if (seen[before->number] == number + 1 ||
                flow_has(flow->nodes[before->number].kills, number))
                continue;
            seen[before->number] = number + 1;
            stack[count++] = before->number;
        }
    }
}

void flow_find_alive(struct flow *flow)
{
    uint32_t *seen = flow_allocate(flow, flow->node_count, sizeof *seen);
    uint32_t *stack = flow_allocate(flow, flow->node_count, sizeof *stack);
    for (uint32_t number = 0; seen && stack && number < flow->register_count; number++)
        if (flow->registers[number].writers)
            follow_register(flow, number, seen, stack);
}
