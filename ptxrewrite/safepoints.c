/* grid.sync() is known by what it does: between two barriers, an atomic and a load on the grid's
 * workspace, and no other write. When the second barrier is reached every block has arrived, so the
 * workspace holds nothing that a fresh one would lack. */
#include "ptxrewrite/safepoints.h"

#include <errno.h>

#include "common/pause.h"
#include "ptxrewrite/divergence.h"
#include "ptxrewrite/effects.h"

#define NO_NODE UINT32_MAX

static void note_workspace(void *found, const struct ptx_operand *name)
{
    *(bool *)found |= name->binding == PTX_BINDING_NONE && strcmp(name->name, "%envreg1") == 0;
}

bool safepoints_may_be_in(const struct ptx_function *function)
{
    bool found = false;
    for (const struct ptx_statement *each = function->body; each && !found; each = each->next) {
        found = flatten_is_mark(each);
        if (each->kind == PTX_STATEMENT_INSTRUCTION)
            ptx_visit_names(each->instruction.operands, each->instruction.operand_count,
                            note_workspace, &found);
    }
    return found;
}

static void note_hidden_name(void *found, const struct ptx_operand *name)
{
    *(bool *)found |= name->binding == PTX_BINDING_NONE &&
                      (strstr(name->name, "cluster") || strstr(name->name, "reserved_smem"));
}

/* Whether it keeps state that is neither in registers nor in its own variables. */
static bool has_hidden_state(const struct ptx_instruction *instruction)
{
    bool names_some = false;
    ptx_visit_names(instruction->operands, instruction->operand_count, note_hidden_name,
                    &names_some);
    if (flow_is(instruction, " bar barrier "))
        return ptx_has_modifier(instruction, "arrive") || ptx_has_modifier(instruction, "cluster");
    if (flow_is(instruction, " cp "))
        return ptx_has_modifier(instruction, "bulk") || ptx_has_modifier(instruction, "mbarrier");
    return names_some ||
           flow_is(instruction,
                   " mbarrier wgmma tcgen05 setmaxnreg alloca stacksave mapa getctarank "
                   "griddepcontrol clusterlaunchcontrol ");
}

static int check_instructions(const struct flow *flow, struct error *why)
{
    for (uint32_t node = 0; node < flow->node_count; node++) {
        const struct ptx_instruction *instruction = flow_instruction(flow, node);
        if (has_hidden_state(instruction))
            return error_set(why, -ENOTSUP,
                             "has state that cannot be saved, from the `%s` on line %u",
                             instruction->opcode, flow->nodes[node].statement->line);
    }
    return 0;
}

static bool is_whole_barrier(const struct ptx_instruction *instruction)
{
    return flow_is(instruction, " bar barrier ") && ptx_has_modifier(instruction, "sync") &&
           !ptx_has_modifier(instruction, "warp") && !instruction->guard &&
           instruction->operand_count == 1 && instruction->operands->kind == PTX_OPERAND_INTEGER &&
           instruction->operands->value == 0;
}

static bool uses_workspace(struct addresses *addresses, const struct ptx_instruction *instruction)
{
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == PTX_OPERAND_ADDRESS &&
            addresses_of_operand(addresses, &instruction->operands[i]).bases &
                BASE_BIT(BASE_WORKSPACE))
            return true;
    return false;
}

struct walk {
    struct addresses *addresses;
    uint32_t *seen, *stack;
    bool *is_explained; /* an atomic on the workspace that belongs to a grid.sync() */
};

/* What lies between one barrier and the next. */
struct stretch {
    uint32_t closing, arrival;
    bool waits;
};

/* Gives whether the node may be part of a grid.sync(). */
static bool take_node(struct walk *walk, struct stretch *stretch, uint32_t node)
{
    const struct flow *flow = walk->addresses->flow;
    if (node == flow->node_count)
        return false;
    const struct ptx_instruction *instruction = flow_instruction(flow, node);
    bool is_atomic = flow_is(instruction, " atom ");
    if (is_whole_barrier(instruction) || is_atomic) {
        uint32_t *only = is_atomic ? &stretch->arrival : &stretch->closing;
        bool is_first = *only == NO_NODE;
        *only = node;
        return is_first && (!is_atomic || uses_workspace(walk->addresses, instruction));
    }
    stretch->waits |= flow_is(instruction, " ld ") && uses_workspace(walk->addresses, instruction);
    return effect_of(instruction).kind == EFFECT_NONE ||
           flow_is(instruction, " bra trap membar fence ");
}

static void look_for_grid_sync(struct walk *walk, uint32_t opening)
{
    struct node *nodes = walk->addresses->flow->nodes;
    struct stretch stretch = {NO_NODE, NO_NODE, false};
    uint32_t count = 0;
    for (walk->stack[count++] = opening; count;) {
        uint32_t node = walk->stack[--count];
        FOR_EACH_LINK (next, nodes[node].successors) {
            if (walk->seen[next->number] == opening + 1)
                continue;
            walk->seen[next->number] = opening + 1;
            if (!take_node(walk, &stretch, next->number))
                return;
            if (next->number != stretch.closing)
                walk->stack[count++] = next->number;
        }
    }
    if (stretch.closing != NO_NODE && stretch.arrival != NO_NODE && stretch.waits)
        nodes[stretch.closing].is_safepoint = walk->is_explained[stretch.arrival] = true;
}

static int find_grid_syncs(struct addresses *addresses, struct error *why)
{
    struct flow *flow = addresses->flow;
    struct walk walk = {addresses, flow_allocate(flow, flow->node_count + 1, sizeof(uint32_t)),
                        flow_allocate(flow, flow->node_count + 1, sizeof(uint32_t)),
                        flow_allocate(flow, flow->node_count, sizeof(bool))};
    addresses_follow(addresses);
    if (flow->failed)
        return -ENOMEM;
    for (uint32_t node = 0; node < flow->node_count; node++)
        if (is_whole_barrier(flow_instruction(flow, node)))
            look_for_grid_sync(&walk, node);

    for (uint32_t node = 0; node < flow->node_count; node++)
        if (!walk.is_explained[node] && flow_is(flow_instruction(flow, node), " atom red st ") &&
            uses_workspace(addresses, flow_instruction(flow, node)))
            return error_set(
                why, -ENOTSUP,
                "writes the grid's workspace outside a whole `grid.sync()`, on line %u",
                flow->nodes[node].statement->line);
    return 0;
}

/* CUDA demands of grid.sync() that all threads reach it. Nothing but this demands it of a mark. */
static int find_marks(struct flow *flow, const struct flattened *flattened, struct error *why)
{
    if (flattened->marked.count == 0)
        return 0;
    const struct ptx_statement **causes = divergence_find(flow);
    if (!causes)
        return -ENOMEM;
    for (size_t node = 0, next = 0; next < flattened->marked.count; node++) {
        if (flow->nodes[node].statement != flattened->marked.items[next])
            continue;
        if (causes[node])
            return error_set(why, -ENOTSUP,
                             "has a `pkft_safepoint()` that not all threads may reach, because of "
                             "the branch on line %u",
                             causes[node]->line);
        flow->nodes[node].is_safepoint = true;
        next++;
    }
    return 0;
}

static int check_alive(struct flow *flow, struct error *why)
{
    bool has_any = false;
    flow_find_alive(flow);
    for (const struct node *node = flow->nodes; node->statement; node++) {
        has_any |= node->is_safepoint;
        FOR_EACH_LINK (alive, node->alive)
            if (!flow->registers[alive->number].variable)
                return error_set(why, -ENOTSUP, "keeps the carry flag across a safepoint");
    }
    if (flow->failed)
        return -ENOMEM;
    return has_any ? 0 : error_set(why, -ENOTSUP, PAUSE_NO_SAFEPOINTS);
}

int safepoints_find(struct addresses *addresses, const struct flattened *flattened,
                    struct error *why)
{
    struct flow *flow = addresses->flow;
    return find_grid_syncs(addresses, why) ?: find_marks(flow, flattened, why) ?: check_alive(flow, why) ?: check_instructions(flow, why);
}
