/* Operands and initialisers. Each push_ function leaves one operand on the parser's stack; a list
 * moves to the arena when it is complete, and only then are its names resolved. */
#include "ptxrewrite/parse_state.h"

#include <string.h>

typedef void push_function(struct parser *parser);

static void push_operand(struct parser *parser);

static inline void push(struct parser *parser, struct ptx_operand operand)
{
    if (parser->operands.count == parser->operands.capacity &&
        ARRAY_RESERVE(&parser->operands, parser->operands.count + 1) < 0)
        parser_fail_for_memory(parser);
    parser->operands.items[parser->operands.count++] = operand;
}

static struct ptx_operand *top(struct parser *parser)
{
    return &parser->operands.items[parser->operands.count - 1];
}

/* Moves the last `count` operands to the arena. */
static struct ptx_operand *commit(struct parser *parser, uint32_t count)
{
    if (count == 0)
        return NULL;
    parser->operands.count -= count;
    struct ptx_operand *items =
        parser_copy(parser, parser->operands.items + parser->operands.count, count * sizeof *items);
    for (uint32_t i = 0; i < count; i++)
        if (items[i].kind == PTX_OPERAND_NAME)
            scopes_resolve(parser, &items[i]);
    return items;
}

/* Replaces the last `count` operands with one that holds them. */
static void gather(struct parser *parser, enum ptx_operand_kind kind, uint32_t count)
{
    struct ptx_operand *items = commit(parser, count);
    push(parser, (struct ptx_operand){.kind = kind, .count = count, .items = items});
}

static uint32_t push_list(struct parser *parser, push_function *push_item, int end)
{
    uint32_t count = 0;
    parser_descend(parser);
    if (!parser_at(parser, end)) {
        do {
            push_item(parser);
            count++;
        } while (parser_accept(parser, ','));
    }
    parser_expect(parser, end);
    parser_ascend(parser);
    return count;
}

static void add_offset(struct parser *parser)
{
    if (parser_at(parser, '+') || parser_at(parser, '-'))
        top(parser)->value = parse_integer_constant(parser);
}

static void push_name(struct parser *parser)
{
    push(parser, (struct ptx_operand){.kind = PTX_OPERAND_NAME,
                                      .name = parser_expect_word(parser, TOKEN_NAME)});
    if (parser_at(parser, TOKEN_DOTTED))
        top(parser)->component = parser_expect_word(parser, TOKEN_DOTTED);
}

/* scalar = ["!" | "-"] name [component] ["[" operand "]" | offset] | constant */
static void push_scalar(struct parser *parser)
{
    int sign = parser_at(parser, '!') || parser_at(parser, '-') ? parser->token.kind : 0;
    if (sign)
        parser_advance(parser);
    if (!parser_at_symbol(parser)) {
        push(parser, parse_constant(parser, sign));
        return;
    }

    push_name(parser);
    top(parser)->negated = sign == '!';
    top(parser)->minus = sign == '-';
    if (!parser_accept(parser, '[')) {
        add_offset(parser);
    } else if (push_list(parser, push_operand, ']') == 1) {
        gather(parser, PTX_OPERAND_ELEMENT, 2);
    } else {
        parser_fail(parser, "the element before this needs exactly one index");
    }
}

static void push_address(struct parser *parser)
{
    if (parser_at(parser, ']'))
        parser_fail_expecting(parser, "an address");
    gather(parser, PTX_OPERAND_ADDRESS, push_list(parser, push_operand, ']'));
    top(parser)->unified = parser_accept_word(parser, ".unified");
}

/* operand = ("[" operands "]" | "{" operands "}" | scalar) ["|" name] */
static void push_operand(struct parser *parser)
{
    if (parser_accept(parser, '['))
        push_address(parser);
    else if (parser_accept(parser, '{'))
        gather(parser, PTX_OPERAND_VECTOR, push_list(parser, push_operand, '}'));
    else
        push_scalar(parser);

    if (parser_accept(parser, '|')) {
        push_name(parser);
        gather(parser, PTX_OPERAND_PAIR, 2);
    }
}

/* Elsewhere a parenthesis starts a constant. */
static void push_call_operand(struct parser *parser)
{
    if (parser_accept(parser, '('))
        gather(parser, PTX_OPERAND_LIST, push_list(parser, push_operand, ')'));
    else
        push_operand(parser);
}

struct ptx_operand *parse_operands(struct parser *parser, bool of_call, uint32_t *count)
{
    *count = push_list(parser, of_call ? push_call_operand : push_operand, ';');
    return commit(parser, *count);
}

struct ptx_operand *parse_targets(struct parser *parser, uint32_t *count)
{
    *count = push_list(parser, push_name, ';');
    return commit(parser, *count);
}

struct ptx_operand *parse_words(struct parser *parser, uint32_t *count)
{
    /* To pass over a global variable's declaration would hide the variable. */
    bool may_declare = parser_at(parser, TOKEN_DOTTED);
    *count = 0;
    for (uint32_t depth = 0; depth > 0 || !parser_accept(parser, ';');) {
        if (parser_at(parser, TOKEN_END) || parser_at(parser, depth > 0 ? ';' : '}') ||
            (may_declare && parser_at_word(parser, ".global")))
            parser_fail_expecting(parser, "the rest of a statement");
        depth += parser_at(parser, '{');
        depth -= parser_at(parser, '}');
        if (parser_at(parser, TOKEN_NAME)) {
            push_name(parser);
            ++*count;
        } else {
            parser_advance(parser);
        }
    }
    return commit(parser, *count);
}

/* guard = ["!"] name */
struct ptx_operand *parse_guard(struct parser *parser)
{
    bool negated = parser_accept(parser, '!');
    push_name(parser);
    top(parser)->negated = negated;
    return commit(parser, 1);
}

static void push_initializer(struct parser *parser);

/* Wraps the initialiser that comes next in an operand of this kind. */
static void push_wrapped(struct parser *parser, enum ptx_operand_kind kind)
{
    parser_descend(parser);
    push_initializer(parser);
    gather(parser, kind, 1);
    parser_ascend(parser);
}

/* "generic(" name ")" [offset] | name "=" initializer | name [offset] */
static void push_named_initializer(struct parser *parser)
{
    const char *name = parser_expect_word(parser, TOKEN_NAME);
    if (parser_accept(parser, '=')) {
        push_wrapped(parser, PTX_OPERAND_FIELD);
        top(parser)->name = name;
        return;
    }
    if (strcmp(name, "generic") == 0 && parser_accept(parser, '(')) {
        name = parser_expect_word(parser, TOKEN_NAME);
        push(parser, (struct ptx_operand){.kind = PTX_OPERAND_NAME, .name = name, .generic = true});
        parser_expect(parser, ')');
    } else {
        push(parser, (struct ptx_operand){.kind = PTX_OPERAND_NAME, .name = name});
    }
    add_offset(parser);
}

/* initializer = "{" initializers "}" | named | integer "(" initializer ")" | constant */
static void push_initializer(struct parser *parser)
{
    if (parser_accept(parser, '{')) {
        gather(parser, PTX_OPERAND_VECTOR, push_list(parser, push_initializer, '}'));
        return;
    }
    if (parser_at_symbol(parser)) {
        push_named_initializer(parser);
        return;
    }
    struct ptx_operand constant = parse_constant(parser, 0);
    if (constant.kind == PTX_OPERAND_INTEGER && parser_accept(parser, '(')) {
        push_wrapped(parser, PTX_OPERAND_MASK);
        top(parser)->value = constant.value;
        parser_expect(parser, ')');
    } else {
        push(parser, constant);
    }
}

struct ptx_operand *parse_initializer(struct parser *parser)
{
    push_initializer(parser);
    return commit(parser, 1);
}
