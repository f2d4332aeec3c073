/* Constant expressions, folded as they are read by the PTX ISA's rules: C's operators and
 * precedence, over 64-bit integers that are signed or unsigned, and doubles. */
#include "ptxrewrite/parse_state.h"

#include <string.h>

enum {
    WARP_SIZE = 32,
    SHIFT_MASK = 63,
};

static struct ptx_operand integer(uint64_t bits, bool is_unsigned)
{
    return (struct ptx_operand){
        .kind = PTX_OPERAND_INTEGER, .value = (int64_t)bits, .is_unsigned = is_unsigned};
}

static struct ptx_operand real(double value)
{
    struct ptx_operand constant = {.kind = PTX_OPERAND_F64};
    memcpy(&constant.value, &value, sizeof value);
    return constant;
}

static double real_value(struct ptx_operand constant)
{
    double value;
    memcpy(&value, &constant.value, sizeof value);
    return value;
}

static uint64_t integer_bits(struct parser *parser, struct ptx_operand constant)
{
    if (constant.kind != PTX_OPERAND_INTEGER)
        parser_fail(parser, "the constant before this must be an integer");
    return (uint64_t)constant.value;
}

static struct ptx_operand apply_unary(struct parser *parser, int sign, struct ptx_operand constant)
{
    if (sign == '!')
        return integer(!integer_bits(parser, constant), false);
    if (sign == '~')
        return integer(~integer_bits(parser, constant), true);
    if (sign != '-')
        return constant;
    if (constant.kind == PTX_OPERAND_INTEGER)
        return integer(-(uint64_t)constant.value, constant.is_unsigned);
    constant.value ^= constant.kind == PTX_OPERAND_F32 ? INT64_C(1) << 31 : INT64_MIN;
    return constant;
}

bool parser_at_symbol(const struct parser *parser)
{
    return parser_at(parser, TOKEN_NAME) && !parser_at_word(parser, "WARP_SZ");
}

static struct ptx_operand parse_literal(struct parser *parser)
{
    const struct token *token = &parser->token;
    struct ptx_operand constant = {.value = (int64_t)token->value};
    if (token->kind == TOKEN_INTEGER)
        constant = integer(token->value, token->is_unsigned);
    else if (token->kind == TOKEN_F32)
        constant.kind = PTX_OPERAND_F32;
    else if (token->kind == TOKEN_F64)
        constant.kind = PTX_OPERAND_F64;
    else if (parser_at_word(parser, "WARP_SZ"))
        constant = integer(WARP_SIZE, false);
    else
        parser_fail_expecting(parser, "an operand");
    parser_advance(parser);
    return constant;
}

/* unary = ("+" | "-" | "!" | "~" | "(.s64)" | "(.u64)") unary | "(" constant ")" | literal */
static struct ptx_operand parse_unary(struct parser *parser)
{
    int kind = parser->token.kind;
    if (kind != '+' && kind != '-' && kind != '!' && kind != '~' && kind != '(')
        return parse_literal(parser);

    struct ptx_operand constant;
    parser_descend(parser);
    parser_advance(parser);
    bool to_unsigned = parser_at_word(parser, ".u64");
    if (kind != '(') {
        constant = apply_unary(parser, kind, parse_unary(parser));
    } else if (parser_accept_word(parser, ".u64") || parser_accept_word(parser, ".s64")) {
        parser_expect(parser, ')');
        constant = integer(integer_bits(parser, parse_unary(parser)), to_unsigned);
    } else {
        constant = parse_constant(parser, 0);
        parser_expect(parser, ')');
    }
    parser_ascend(parser);
    return constant;
}

/* 0 for a token that is no binary operator. */
static int precedence(int kind)
{
    static const unsigned char levels[TOKEN_INVALID] = {
        [TOKEN_OR] = 1,
        [TOKEN_AND] = 2,
        ['|'] = 3,
        ['^'] = 4,
        ['&'] = 5,
        [TOKEN_EQUAL] = 6,
        [TOKEN_UNEQUAL] = 6,
        ['<'] = 7,
        ['>'] = 7,
        [TOKEN_AT_MOST] = 7,
        [TOKEN_AT_LEAST] = 7,
        [TOKEN_SHIFT_LEFT] = 8,
        [TOKEN_SHIFT_RIGHT] = 8,
        ['+'] = 9,
        ['-'] = 9,
        ['*'] = 10,
        ['/'] = 10,
        ['%'] = 10,
    };
    return levels[kind];
}

static bool is_comparison(int kind)
{
    return precedence(kind) == precedence(TOKEN_EQUAL) || precedence(kind) == precedence('<');
}

static struct ptx_operand compare(int kind, bool less, bool equal, bool greater)
{
    bool holds =
        (kind == TOKEN_UNEQUAL && !equal) || (less && (kind == '<' || kind == TOKEN_AT_MOST)) ||
        (greater && (kind == '>' || kind == TOKEN_AT_LEAST)) ||
        (equal && (kind == TOKEN_EQUAL || kind == TOKEN_AT_MOST || kind == TOKEN_AT_LEAST));
    return integer(holds, false);
}

static struct ptx_operand apply_to_reals(struct parser *parser, int kind, double a, double b)
{
    if (is_comparison(kind))
        return compare(kind, (a < b), (a == b), (a > b));
    switch (kind) {
    case '+':
        return real(a + b);
    case '-':
        return real(a - b);
    case '*':
        return real(a * b);
    case '/':
        return real(a / b);
    default:
        parser_fail(parser, "the operator before this needs integers");
    }
}

static struct ptx_operand divide(struct parser *parser, int kind, uint64_t a, uint64_t b,
                                 bool is_unsigned)
{
    if (b == 0)
        parser_fail(parser, "a constant is divided by zero");
    if (kind == '%')
        return integer(a % b, true);
    if (is_unsigned)
        return integer(a / b, true);
    return integer((int64_t)b == -1 ? -a : (uint64_t)((int64_t)a / (int64_t)b), false);
}

static struct ptx_operand apply_to_integers(struct parser *parser, int kind,
                                            struct ptx_operand left, struct ptx_operand right)
{
    uint64_t a = integer_bits(parser, left), b = integer_bits(parser, right);
    bool is_unsigned = left.is_unsigned || right.is_unsigned;
    bool less = is_unsigned ? a < b : left.value < right.value;
    switch (kind) {
    case '+':
        return integer(a + b, is_unsigned);
    case '-':
        return integer(a - b, is_unsigned);
    case '*':
        return integer(a * b, is_unsigned);
    case '/':
    case '%':
        return divide(parser, kind, a, b, is_unsigned);
    case '&':
        return integer(a & b, is_unsigned);
    case '|':
        return integer(a | b, is_unsigned);
    case '^':
        return integer(a ^ b, is_unsigned);
    case TOKEN_SHIFT_LEFT:
        return integer(a << (b & SHIFT_MASK), left.is_unsigned);
    case TOKEN_SHIFT_RIGHT:
        b &= SHIFT_MASK;
        return integer(left.is_unsigned ? a >> b : (uint64_t)(left.value >> b), left.is_unsigned);
    case TOKEN_AND:
        return integer(a && b, false);
    case TOKEN_OR:
        return integer(a || b, false);
    default:
        return compare(kind, less, a == b, !less && a != b);
    }
}

/* Extends `left` with every operator that binds at least as tightly as `level`. */
static struct ptx_operand parse_binary(struct parser *parser, struct ptx_operand left, int level)
{
    while (precedence(parser->token.kind) >= level) {
        int kind = parser->token.kind;
        parser_advance(parser);
        struct ptx_operand right = parse_binary(parser, parse_unary(parser), precedence(kind) + 1);
        if (left.kind == PTX_OPERAND_F64 && right.kind == PTX_OPERAND_F64)
            left = apply_to_reals(parser, kind, real_value(left), real_value(right));
        else
            left = apply_to_integers(parser, kind, left, right);
    }
    return left;
}

/* constant = binary ["?" constant ":" constant] */
struct ptx_operand parse_constant(struct parser *parser, int sign)
{
    struct ptx_operand test =
        parse_binary(parser, apply_unary(parser, sign, parse_unary(parser)), 1);
    if (!parser_accept(parser, '?'))
        return test;

    parser_descend(parser);
    struct ptx_operand if_true = parse_constant(parser, 0);
    parser_expect(parser, ':');
    struct ptx_operand if_false = parse_constant(parser, 0);
    parser_ascend(parser);
    return integer_bits(parser, test) ? if_true : if_false;
}

int64_t parse_integer_constant(struct parser *parser)
{
    return (int64_t)integer_bits(parser, parse_constant(parser, 0));
}
