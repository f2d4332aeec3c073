/* Marks between stores would stop ptxas from merging them and from hoisting loads, so marks are
 * owed during a run of straight-line code and paid where it ends. Stores with one base and one
 * guard form a span, which costs two marks. A base or guard that is about to be lost is first
 * copied. */
#include "ptxrewrite/cards.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/util.h"
#include "ptxrewrite/effects.h"
#include "ptxrewrite/emitter.h"

/* An owed mark keeps its registers alive, so a run is bounded in both ways. */
enum {
    MAX_SPANS = 8,
    MAX_INSTRUCTIONS_BETWEEN_STORES = 64,
};

/* At most a page separates the lowest store from the highest, so those two reach every page. */
struct span {
    struct ptx_operand base, guard; /* `guard` has no name where the stores have none */
    int64_t lowest, highest;        /* offsets from the base */
    uint32_t depth;                 /* of the scope that its first store is in */
};

/* Each is declared when it is first needed. */
struct scratch_registers {
    struct ptx_operand card, bases[MAX_SPANS], guards[MAX_SPANS];
    struct ptx_operand cursor, end, more, line; /* for ranges and tiles */
};

struct marker {
    const struct card_table *table;
    struct emitter *emitter;
    struct scratch_registers scratch;
    struct span spans[MAX_SPANS];
    uint32_t span_count;
    uint32_t depth;
    uint32_t loop_count;
    uint32_t since_store; /* in instructions */
};

int cards_check(const struct card_table *table, struct error *error)
{
    if (table->bits < 1 || table->bits > CARDS_MAX_BITS)
        return error_set(error, -EINVAL, "the card table takes 1 to %d bits, not %" PRIu64,
                         CARDS_MAX_BITS, table->bits);
    uint64_t bytes = UINT64_C(1) << table->bits;
    if (table->address == 0 || table->address % bytes != 0)
        return error_set(error, -EINVAL,
                         "the card table's address, 0x%" PRIx64
                         ", must be a nonzero multiple of its size, 0x%" PRIx64,
                         table->address, bytes);
    return 0;
}

static struct ptx_operand scratch(struct marker *marker, struct ptx_operand *reg,
                                  enum ptx_type type, const char *role, uint32_t number)
{
    if (!reg->name)
        *reg = emit_register(marker->emitter, type, role, number);
    return *reg;
}

static void copy_base(struct marker *marker, uint32_t number)
{
    struct ptx_operand *base = &marker->spans[number].base;
    struct ptx_operand copy =
        scratch(marker, &marker->scratch.bases[number], PTX_TYPE_B64, "base", number);
    if (ptx_same_variable(base, &copy))
        return;
    EMIT(marker->emitter, NULL, "mov.u64", copy, *base);
    *base = copy;
}

static void copy_guard(struct marker *marker, uint32_t number)
{
    struct ptx_operand *guard = &marker->spans[number].guard;
    struct ptx_operand copy =
        scratch(marker, &marker->scratch.guards[number], PTX_TYPE_PRED, "guard", number);
    if (ptx_same_variable(guard, &copy))
        return;
    struct ptx_operand source = *guard;
    source.negated = false;
    EMIT(marker->emitter, NULL, "mov.pred", copy, source);
    copy.negated = guard->negated;
    *guard = copy;
}

/* The table is aligned to its size, so `or` adds its address. ptxas then sees that the high word is
 * constant, and needs one funnel shift and one logic operation for the low word. */
static void emit_mark(struct marker *marker, const struct span *span, int64_t offset)
{
    struct emitter *emitter = marker->emitter;
    struct ptx_operand card = scratch(marker, &marker->scratch.card, PTX_TYPE_B64, "card", 0);
    if (offset != 0)
        EMIT(emitter, NULL, "add.s64", card, span->base, emit_integer(offset));
    EMIT(emitter, NULL, "shr.u64", card, offset != 0 ? card : span->base, emit_integer(PAGE_SHIFT));
    EMIT(emitter, NULL, "and.b64", card, card,
         emit_integer((INT64_C(1) << marker->table->bits) - 1));
    EMIT(emitter, NULL, "or.b64", card, card, emit_integer((int64_t)marker->table->address));
    EMIT(emitter, span->guard.name ? &span->guard : NULL, "st.global.u8",
         emit_address(emitter, card), emit_integer(0));
}

static void end_run(struct marker *marker)
{
    for (uint32_t i = 0; i < marker->span_count; i++) {
        const struct span *span = &marker->spans[i];
        if (!ptx_is_register(&span->base))
            copy_base(marker, i);
        emit_mark(marker, span, span->lowest);
        if (span->highest != span->lowest)
            emit_mark(marker, span, span->highest);
    }
    marker->span_count = 0;
}

static struct ptx_operand start_cursor(struct marker *marker, const struct ptx_operand *address)
{
    struct ptx_operand cursor = scratch(marker, &marker->scratch.cursor, PTX_TYPE_B64, "cursor", 0);
    struct ptx_operand base = *address;
    base.value = 0;
    EMIT(marker->emitter, NULL, "mov.u64", cursor, base);
    EMIT(marker->emitter, NULL, "add.s64", cursor, cursor, emit_integer(address->value));
    return cursor;
}

/* A loop over the range's pages. It is empty where the guard is false. */
static void mark_range(struct marker *marker, const struct effect *effect,
                       const struct ptx_operand *guard)
{
    struct emitter *emitter = marker->emitter;
    struct ptx_operand end = scratch(marker, &marker->scratch.end, PTX_TYPE_B64, "end", 0);
    struct ptx_operand more = scratch(marker, &marker->scratch.more, PTX_TYPE_PRED, "more", 0);
    struct ptx_operand cursor = start_cursor(marker, effect->address);
    EMIT(emitter, NULL, "mov.u64", end, cursor);
    EMIT(emitter, guard, "mad.wide.u32", end, effect->count, emit_integer(1), cursor);

    struct ptx_operand next_page = emit_label(emitter, "next_page", marker->loop_count++);
    EMIT(emitter, NULL, "setp.lt.u64", more, cursor, end);
    emit_mark(marker, &(struct span){.base = cursor, .guard = more}, 0);
    EMIT(emitter, NULL, "or.b64", cursor, cursor, emit_integer(PAGE_BYTES - 1));
    EMIT(emitter, NULL, "add.s64", cursor, cursor, emit_integer(1));
    EMIT(emitter, &more, "bra", next_page);
}

/* All 32 lanes give the same operands, so each can mark both ends of one line. */
static void mark_tile(struct marker *marker, const struct effect *effect,
                      const struct ptx_operand *guard)
{
    struct emitter *emitter = marker->emitter;
    struct ptx_operand line = scratch(marker, &marker->scratch.line, PTX_TYPE_B32, "line", 0);
    struct span span = {.base = start_cursor(marker, effect->address)};
    if (guard)
        span.guard = *guard;
    EMIT(emitter, NULL, "mov.u32", line,
         (struct ptx_operand){.kind = PTX_OPERAND_NAME, .name = "%laneid"});
    EMIT(emitter, NULL, "and.b32", line, line, emit_integer(effect->tile.lines - 1));
    EMIT(emitter, NULL, "mul.lo.u32", line, line, emit_integer(effect->tile.element_bytes));
    EMIT(emitter, NULL, "mad.wide.u32", span.base, line, effect->count, span.base);
    emit_mark(marker, &span, 0);
    emit_mark(marker, &span, effect->tile.line_elements * effect->tile.element_bytes - 1);
}

static bool span_can_take(const struct span *span, const struct ptx_operand *address,
                          const struct ptx_operand *guard)
{
    bool same_guard =
        guard ? ptx_same_variable(guard, &span->guard) && guard->negated == span->guard.negated
              : !span->guard.name;
    return same_guard && ptx_same_variable(address, &span->base) &&
           address->value >= span->highest - PAGE_BYTES &&
           address->value <= span->lowest + PAGE_BYTES;
}

static void owe_mark(struct marker *marker, const struct ptx_operand *address,
                     const struct ptx_operand *guard)
{
    int64_t offset = address->value;
    marker->since_store = 0;
    for (struct span *span = marker->spans; span < marker->spans + marker->span_count; span++) {
        if (span_can_take(span, address, guard)) {
            span->lowest = offset < span->lowest ? offset : span->lowest;
            span->highest = offset > span->highest ? offset : span->highest;
            return;
        }
    }

    if (marker->span_count == MAX_SPANS)
        end_run(marker);
    struct span *span = &marker->spans[marker->span_count++];
    *span = (struct span){
        .base = *address, .lowest = offset, .highest = offset, .depth = marker->depth};
    span->base.value = 0;
    if (guard)
        span->guard = *guard;
}

/* Whether, after the statement, the name may no longer give the value that a span's stores used. */
static bool is_lost_after(const struct marker *marker, const struct ptx_statement *statement,
                          const struct span *span, const struct ptx_operand *name)
{
    if (!name->name)
        return false;
    switch (statement->kind) {
    case PTX_STATEMENT_INSTRUCTION:
        return effect_overwrites(&statement->instruction, name);
    case PTX_STATEMENT_VARIABLE: /* by prefix, since %r<9> hides %r7 */
        return strncmp(name->name, statement->variable->name, strlen(statement->variable->name)) ==
               0;
    case PTX_STATEMENT_CLOSE:
        return span->depth >= marker->depth;
    default:
        return false;
    }
}

static void copy_what_is_lost(struct marker *marker, const struct ptx_statement *statement)
{
    for (uint32_t i = 0; i < marker->span_count; i++) {
        const struct span *span = &marker->spans[i];
        if (is_lost_after(marker, statement, span, &span->base))
            copy_base(marker, i);
        if (is_lost_after(marker, statement, span, &span->guard))
            copy_guard(marker, i);
    }
}

static void before_instruction(struct marker *marker, const struct ptx_instruction *instruction)
{
    struct effect effect = effect_of(instruction);
    if (effect.kind == EFFECT_STORE)
        owe_mark(marker, effect.address, instruction->guard);
    else if (effect.kind != EFFECT_NONE || ++marker->since_store > MAX_INSTRUCTIONS_BETWEEN_STORES)
        end_run(marker);

    if (effect.kind == EFFECT_RANGE)
        mark_range(marker, &effect, instruction->guard);
    else if (effect.kind == EFFECT_TILE)
        mark_tile(marker, &effect, instruction->guard);
}

/* Emits whatever must come before the statement. A store owes its mark before its own result is
 * considered, since an atomic may overwrite its base. */
static void before_statement(struct marker *marker, const struct ptx_statement *statement)
{
    if (statement->kind == PTX_STATEMENT_INSTRUCTION)
        before_instruction(marker, &statement->instruction);
    else if (statement->kind == PTX_STATEMENT_LABEL)
        end_run(marker);
    copy_what_is_lost(marker, statement);
    marker->depth += statement->kind == PTX_STATEMENT_OPEN;
    marker->depth -= statement->kind == PTX_STATEMENT_CLOSE;
}

static void mark_function(struct emitter *emitter, struct ptx_function *function,
                          const struct card_table *table)
{
    struct marker marker = {.table = table, .emitter = emitter};
    emitter_enter(emitter, function);
    for (struct ptx_statement *statement = function->body; statement && !emitter->failed;
         statement = statement->next) {
        before_statement(&marker, statement);
        emitter->place = &statement->next;
    }
    end_run(&marker);
}

int cards_mark(struct ptx_module *module, const struct card_table *table)
{
    struct emitter emitter;
    emitter_start(&emitter, module);
    for (struct ptx_statement *item = module->statements; item; item = item->next)
        if (item->kind == PTX_STATEMENT_FUNCTION)
            mark_function(&emitter, item->function, table);
    return emitter.failed ? -ENOMEM : 0;
}
