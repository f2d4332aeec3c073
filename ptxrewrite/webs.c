/* A web is the writers and readers of a register that are joined by paths on which it is alive.
 * They are found with a union-find over places, of which each node has two: before it, and its
 * result. */
#include "ptxrewrite/webs.h"

#include <errno.h>

#include "ptxrewrite/emitter.h"

struct place {
    uint32_t stamp; /* the register's number plus 1, if the rest is about that register */
    uint32_t parent;
    bool is_queued;
    struct ptx_operand name; /* of a root: its web's register, once it has one */
};

struct splitter {
    struct emitter emitter;
    struct flow *flow;
    struct place *places;
    uint32_t *stack, queued;
    uint32_t number; /* of the register at hand */
    uint32_t webs;
};

static uint32_t before(uint32_t node)
{
    return 2 * node;
}

static uint32_t result_of(uint32_t node)
{
    return 2 * node + 1;
}

static uint32_t root_of(struct splitter *splitter, uint32_t place)
{
    struct place *places = splitter->places;
    if (places[place].stamp != splitter->number + 1)
        places[place] = (struct place){.stamp = splitter->number + 1, .parent = place};
    while (places[place].parent != place)
        place = places[place].parent = places[places[place].parent].parent;
    return place;
}

static void join(struct splitter *splitter, uint32_t a, uint32_t b)
{
    uint32_t root = root_of(splitter, a);
    splitter->places[root_of(splitter, b)].parent = root;
}

static void enqueue(struct splitter *splitter, uint32_t node)
{
    root_of(splitter, before(node));
    if (!splitter->places[before(node)].is_queued)
        splitter->stack[splitter->queued++] = node;
    splitter->places[before(node)].is_queued = true;
}

static void find_webs(struct splitter *splitter)
{
    const struct node *nodes = splitter->flow->nodes;
    FOR_EACH_LINK (reader, splitter->flow->registers[splitter->number].readers)
        enqueue(splitter, reader->number);
    while (splitter->queued) {
        uint32_t node = splitter->stack[--splitter->queued];
        FOR_EACH_LINK (earlier, nodes[node].predecessors) {
            join(splitter, before(node), result_of(earlier->number));
            if (flow_has(nodes[earlier->number].kills, splitter->number))
                continue;
            join(splitter, before(node), before(earlier->number));
            enqueue(splitter, earlier->number);
        }
    }
}

static void rename_in(struct splitter *splitter, struct ptx_operand *operands, uint32_t count,
                      uint32_t place)
{
    const struct ptx_variable *old = splitter->flow->registers[splitter->number].variable;
    for (uint32_t i = 0; i < count; i++) {
        struct ptx_operand *operand = &operands[i];
        if (operand->kind != PTX_OPERAND_NAME) {
            rename_in(splitter, operand->items, operand->count, place);
        } else if (ptx_is_register(operand) && operand->variable == old) {
            struct ptx_operand *name = &splitter->places[root_of(splitter, place)].name;
            if (!name->variable)
                *name = emit_register(&splitter->emitter, old->type, "web", splitter->webs++);
            if (!name->variable)
                return;
            name->variable->vector = old->vector;
            operand->name = name->name;
            operand->variable = name->variable;
        }
    }
}

static void rename_node(struct splitter *splitter, uint32_t node)
{
    struct ptx_instruction *instruction = &splitter->flow->nodes[node].statement->instruction;
    rename_in(splitter, instruction->guard, instruction->guard != NULL, before(node));
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        rename_in(splitter, &instruction->operands[i], 1,
                  i == 0 && flow_result(instruction) ? result_of(node) : before(node));
}

int webs_split(struct ptx_module *module, struct ptx_function *kernel, struct flow *flow)
{
    struct splitter splitter = {
        .flow = flow,
        .places = flow_allocate(flow, 2 * (size_t)flow->node_count, sizeof(struct place)),
        .stack = flow_allocate(flow, flow->node_count, sizeof(uint32_t))};
    if (!splitter.places || !splitter.stack)
        return -ENOMEM;
    emitter_start(&splitter.emitter, module);
    emitter_enter(&splitter.emitter, kernel);
    for (; splitter.number < flow->register_count; splitter.number++) {
        const struct flow_register *reg = &flow->registers[splitter.number];
        if (!reg->variable || !reg->writers || !reg->writers->next)
            continue;
        find_webs(&splitter);
        FOR_EACH_LINK (reader, reg->readers)
            rename_node(&splitter, reader->number);
        FOR_EACH_LINK (writer, reg->writers)
            rename_node(&splitter, writer->number);
    }
    return splitter.emitter.failed ? -ENOMEM : 0;
}
