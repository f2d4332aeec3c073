/* A register varies if it is computed from one that does, or is written between a branch that
 * varies and the place where that branch's paths meet again: its immediate post-dominator, found as
 * in Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm". */
#include "ptxrewrite/divergence.h"

#define NOWHERE UINT32_MAX

struct finder {
    struct flow *flow;
    uint32_t *rank;  /* in postorder from the end, from 1; 0 for a node that never gets there */
    uint32_t *order; /* by rank */
    uint32_t ranked;
    uint32_t *meeting; /* the immediate post-dominator */
    bool *stands_for_end;
    const struct link **cursors;
    uint32_t *stack, *seen;
    bool *varies, *has_parted; /* by register, and by branch */
    const struct ptx_statement **causes;
};

static void rank_from(struct finder *finder, uint32_t root)
{
    const struct node *nodes = finder->flow->nodes;
    uint32_t count = 0;
    finder->stack[count++] = root;
    finder->cursors[root] = nodes[root].predecessors;
    finder->rank[root] = NOWHERE;
    while (count) {
        uint32_t node = finder->stack[count - 1];
        const struct link *next = finder->cursors[node];
        if (!next) {
            finder->order[finder->rank[node] = ++finder->ranked] = node;
            count--;
            continue;
        }
        finder->cursors[node] = next->next;
        if (finder->rank[next->number])
            continue;
        finder->rank[next->number] = NOWHERE;
        finder->cursors[next->number] = nodes[next->number].predecessors;
        finder->stack[count++] = next->number;
    }
}

static bool goes_back(const struct flow *flow, uint32_t node)
{
    FOR_EACH_LINK (next, flow->nodes[node].successors)
        if (next->number <= node)
            return true;
    return false;
}

/* A loop that never ends is taken to end at its last branch back. What leads only to a trap gets no
 * rank, so the other paths meet without it. */
static void rank_nodes(struct finder *finder)
{
    uint32_t end = finder->flow->node_count;
    rank_from(finder, end);
    finder->ranked--;
    for (uint32_t node = end; node-- > 0;) {
        if (finder->rank[node] || !goes_back(finder->flow, node))
            continue;
        finder->stands_for_end[node] = true;
        rank_from(finder, node);
    }
    finder->order[finder->rank[end] = ++finder->ranked] = end;
}

static uint32_t common_meeting(const struct finder *finder, uint32_t a, uint32_t b)
{
    while (a != b)
        if (finder->rank[a] < finder->rank[b])
            a = finder->meeting[a];
        else
            b = finder->meeting[b];
    return a;
}

static uint32_t meeting_of(const struct finder *finder, uint32_t node)
{
    uint32_t meeting = finder->stands_for_end[node] ? finder->flow->node_count : NOWHERE;
    FOR_EACH_LINK (next, finder->flow->nodes[node].successors)
        if (finder->meeting[next->number] != NOWHERE)
            meeting =
                meeting == NOWHERE ? next->number : common_meeting(finder, meeting, next->number);
    return meeting;
}

static void find_meetings(struct finder *finder)
{
    uint32_t end = finder->flow->node_count;
    rank_nodes(finder);
    memset(finder->meeting, 0xff, end * sizeof *finder->meeting);
    finder->meeting[end] = end;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (uint32_t rank = finder->ranked - 1; rank > 0; rank--) {
            uint32_t node = finder->order[rank], meeting = meeting_of(finder, node);
            has_changed |= meeting != finder->meeting[node];
            finder->meeting[node] = meeting;
        }
    }
}

static void note_varying_name(void *found, const struct ptx_operand *name)
{
    *(bool *)found |=
        name->binding == PTX_BINDING_NONE &&
        !flow_is_among(name->name, " _ %ntid %nctaid %nsmid %nwarpid %gridid %envreg1 "
                                   "%envreg2 %dynamic_smem_size %total_smem_size ");
}

/* A load that asks for fresh data is there because others may be writing. */
static bool is_source(const struct ptx_instruction *instruction, bool may_be_local)
{
    bool names_one = false;
    ptx_visit_names(instruction->operands, instruction->operand_count, note_varying_name,
                    &names_one);
    if (names_one || !flow_is(instruction, " ld "))
        return names_one ||
               flow_is(instruction, " atom call activemask elect ldmatrix movmatrix mma wmma ");
    bool has_space = false;
    for (uint32_t i = 0; i < instruction->modifier_count; i++) {
        const char *modifier = instruction->modifiers[i];
        bool is_shared = strncmp(modifier, "shared", strlen("shared")) == 0;
        has_space |= is_shared || flow_is_among(modifier, " global param const ");
        if (flow_is_among(modifier, " local acquire relaxed cv "))
            return true;
    }
    if (ptx_has_modifier(instruction, "volatile") && !ptx_has_modifier(instruction, "shared"))
        return true;
    return !has_space && may_be_local;
}

static bool reads_varying(const struct finder *finder, uint32_t node)
{
    /* A block's vote is how a kernel makes one decision from its threads' own. */
    if (flow_is(flow_instruction(finder->flow, node), " bar barrier ") &&
        !flow_instruction(finder->flow, node)->guard)
        return false;
    FOR_EACH_LINK (read, finder->flow->nodes[node].reads)
        if (finder->varies[read->number])
            return true;
    return false;
}

static void part_at(struct finder *finder, uint32_t branch)
{
    const struct node *nodes = finder->flow->nodes;
    uint32_t count = 0;
    finder->has_parted[branch] = true;
    for (finder->stack[count++] = branch; count;) {
        uint32_t node = finder->stack[--count];
        FOR_EACH_LINK (next, nodes[node].successors) {
            if (next->number == finder->meeting[branch] || finder->seen[next->number] == branch + 1)
                continue;
            finder->seen[next->number] = branch + 1;
            finder->causes[next->number] = finder->causes[next->number] ?: nodes[branch].statement;
            finder->stack[count++] = next->number;
        }
    }
}

/* Gives whether it learned anything. */
static bool visit(struct finder *finder, uint32_t number, bool has_generic_locals)
{
    const struct node *node = &finder->flow->nodes[number];
    bool has_learned = false, is_varying = reads_varying(finder, number);
    if (is_varying && node->successors && node->successors->next && !finder->has_parted[number]) {
        part_at(finder, number);
        has_learned = true;
    }
    is_varying = is_varying || is_source(&node->statement->instruction, has_generic_locals);
    FOR_EACH_LINK (write, node->writes) {
        bool varies = is_varying || (finder->causes[number] &&
                                     !finder->flow->registers[write->number].is_invariant);
        has_learned |= varies && !finder->varies[write->number];
        finder->varies[write->number] |= varies;
    }
    return has_learned;
}

static bool makes_locals_generic(const struct flow *flow)
{
    for (uint32_t node = 0; node < flow->node_count; node++)
        if (flow_is(flow_instruction(flow, node), " cvta ") &&
            ptx_has_modifier(flow_instruction(flow, node), "local"))
            return true;
    return false;
}

const struct ptx_statement **divergence_find(struct flow *flow)
{
    size_t count = flow->node_count + 2;
    struct finder finder = {
        .flow = flow,
        .rank = flow_allocate(flow, count, sizeof(uint32_t)),
        .order = flow_allocate(flow, count, sizeof(uint32_t)),
        .meeting = flow_allocate(flow, count, sizeof(uint32_t)),
        .stands_for_end = flow_allocate(flow, count, sizeof(bool)),
        .cursors = flow_allocate(flow, count, sizeof(struct link *)),
        .stack = flow_allocate(flow, count, sizeof(uint32_t)),
        .seen = flow_allocate(flow, count, sizeof(uint32_t)),
        .varies = flow_allocate(flow, flow->register_count, sizeof(bool)),
        .has_parted = flow_allocate(flow, count, sizeof(bool)),
        .causes = flow_allocate(flow, count, sizeof(struct ptx_statement *)),
    };
    if (flow->failed)
        return NULL;

    find_meetings(&finder);
    bool has_generic_locals = makes_locals_generic(flow);
    for (bool has_learned = true; has_learned;) {
        has_learned = false;
        for (uint32_t node = 0; node < flow->node_count; node++)
            has_learned |= visit(&finder, node, has_generic_locals);
    }
    return finder.causes;
}
