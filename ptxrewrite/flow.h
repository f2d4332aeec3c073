/* The control flow of a flattened kernel, with a node for each instruction, and what follows from
 * it for registers: where each is alive, and which never change. All of it lives in the arena. */
#ifndef PKFT_PTXREWRITE_FLOW_H
#define PKFT_PTXREWRITE_FLOW_H

#include <string.h>

#include "ptxrewrite/syntax.h"

/* A list of nodes or registers. */
struct link {
    uint32_t number;
    struct link *next;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define FOR_EACH_LINK(each, first)                                                                 \
    for (const struct link *each = first; each; (each) = (each)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

struct node {
    struct ptx_statement *statement;
    struct link *successors, *predecessors;
    struct link *reads, *writes; /* registers; a guard is read */
    struct link *kills;          /* those writes that leave nothing of the old value */
    bool is_safepoint;
    struct link *alive; /* for a safepoint: the registers that are read later */
};

struct flow_register {
    const struct ptx_variable *variable; /* NULL for the carry flag */
    struct link *readers, *writers;
    /* Its one instruction gives the same value wherever it stands, so it needs no saving. */
    bool is_invariant;
};

struct flow {
    struct arena *arena;
    uint32_t node_count; /* one more node follows these: the kernel's end, with no statement */
    struct node *nodes;
    uint32_t register_count; /* the last is the carry flag */
    struct flow_register *registers;
    bool failed; /* for want of memory; a user checks once, at its end */
};

/* 0 or -ENOMEM. */
int flow_build(struct flow *flow, struct arena *arena, struct ptx_function *kernel,
               uint32_t label_count);
/* Fills `alive`, once `is_safepoint` is set. */
void flow_find_alive(struct flow *flow);

/* Zeroed, or NULL. */
void *flow_allocate(struct flow *flow, size_t count, size_t item_bytes);
bool flow_has(const struct link *list, uint32_t number);

/* The operand that the instruction writes, or NULL. It is the first. */
const struct ptx_operand *flow_result(const struct ptx_instruction *instruction);

static inline const struct ptx_instruction *flow_instruction(const struct flow *flow, uint32_t node)
{
    return &flow->nodes[node].statement->instruction;
}

/* `words` are separated, and enclosed, by spaces. */
bool flow_is_among(const char *word, const char *words);

static inline bool flow_is(const struct ptx_instruction *instruction, const char *opcodes)
{
    return flow_is_among(instruction->opcode, opcodes);
}

#endif
