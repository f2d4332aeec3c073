/* PTX's tokens, comments and literals. Characters are classed here, not by <ctype.h>, because the
 * locale belongs to whichever program this runs in. */
#include "ptxrewrite/lexer.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

enum {
    NOT_A_DIGIT = 16
};

static const bool continues_name[256] = {
    ['a' ... 'z'] = true, ['A' ... 'Z'] = true, ['0' ... '9'] = true, ['_'] = true, ['$'] = true,
};

static const bool may_start_blank[256] = {
    [' '] = true, ['\t' ... '\r'] = true, ['/'] = true, ['#'] = true};

static bool is_name_character(char character)
{
    return continues_name[(unsigned char)character];
}

static unsigned digit_value(char character)
{
    if (character >= '0' && character <= '9')
        return (unsigned)(character - '0');
    int lower = character | ' ';
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : NOT_A_DIGIT;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool is_letter(char character, char lower_case)
{
    return (character | ' ') == lower_case;
}

static const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

/* The last letter is only added, so that %r7 and %r8, which are used together, lie together. */
static uint32_t hash_step(uint32_t hash, char character)
{
    return hash * 0x01000193U + (unsigned char)character;
}

uint32_t lexer_hash(const char *text, uint32_t length)
{
    uint32_t hash = 0;
    for (uint32_t i = 0; i < length; i++)
        hash = hash_step(hash, text[i]);
    return hash;
}

static void begin_line(struct lexer *lexer, const char *start)
{
    lexer->line++;
    lexer->line_start = start;
}

/* Returns what follows the comment, or NULL if it never ends. */
static const char *skip_block_comment(struct lexer *lexer, const char *at)
{
    const char *end = strstr(at + 2, "*/");
    if (!end)
        return NULL;
    for (; at < end; at++)
        if (*at == '\n')
            begin_line(lexer, at + 1);
    return end + 2;
}

/* The C preprocessor's `# 12 "file"` and `#line 12`, which ptxas also passes over. */
static bool is_line_marker(const char *at)
{
    at += 1 + strspn(at + 1, " \t");
    return is_digit(*at) || strncmp(at, "line", 4) == 0;
}

static const char *skip_blanks(struct lexer *lexer, const char *at)
{
    for (;;) {
        if (!may_start_blank[(unsigned char)*at])
            return at;
        if (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\f' || *at == '\v') {
            at++;
        } else if (*at == '\n') {
            begin_line(lexer, ++at);
        } else if ((*at == '/' && at[1] == '/') || (*at == '#' && is_line_marker(at))) {
            at = strchrnul(at, '\n');
        } else if (*at == '/' && at[1] == '*') {
            const char *end = skip_block_comment(lexer, at);
            if (!end)
                return at;
            at = end;
        } else {
            return at;
        }
    }
}

/* Each scan_ function fills in the token that starts at `at`, and returns its end. */

static const char *reject(struct token *token, const char *end, const char *problem)
{
    token->kind = TOKEN_INVALID;
    token->problem = problem;
    return end;
}

static const char *scan_word(struct token *token, const char *at, enum token_kind kind)
{
    uint32_t hash = 0;
    for (;;) {
        do
            hash = hash_step(hash, *at++);
        while (is_name_character(*at));
        if (kind != TOKEN_DOTTED || at[0] != ':' || at[1] != ':')
            break;
        hash = hash_step(hash, *at++);
    }
    token->kind = (int)kind;
    token->hash = hash;
    return at;
}

static const char *scan_digits(struct token *token, const char *at, unsigned base)
{
    bool too_large = false;
    uint64_t value = 0;
    for (; digit_value(*at) < base; at++)
        too_large |= __builtin_mul_overflow(value, base, &value) ||
                     __builtin_add_overflow(value, digit_value(*at), &value);
    token->value = value;
    return too_large ? reject(token, at, "this number does not fit in 64 bits") : at;
}

static const char *scan_integer(struct token *token, const char *digits, unsigned base)
{
    token->kind = TOKEN_INTEGER;
    const char *end = scan_digits(token, digits, base);
    token->is_unsigned = *end == 'U' || token->value > INT64_MAX;
    if (end == digits)
        return reject(token, end, "malformed number");
    return end + (*end == 'U');
}

static const char *scan_float_bits(struct token *token, const char *digits, enum token_kind kind)
{
    token->kind = (int)kind;
    const char *end = scan_digits(token, digits, 16);
    if (end - digits != (kind == TOKEN_F32 ? 8 : 16))
        return reject(token, end, "0f needs 8 hexadecimal digits, and 0d needs 16");
    return end;
}

static const char *scan_decimal_float(struct token *token, const char *at)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return reject(token, at + 1, "no memory to read this number");
    char *end;
    double value = strtod_l(at, &end, plain);
    freelocale(plain);
    token->kind = TOKEN_F64;
    memcpy(&token->value, &value, sizeof value);
    return end;
}

static const char *scan_literal(struct token *token, const char *at)
{
    if (*at == '0' && is_letter(at[1], 'x'))
        return scan_integer(token, at + 2, 16);
    if (*at == '0' && is_letter(at[1], 'b'))
        return scan_integer(token, at + 2, 2);
    if (*at == '0' && is_letter(at[1], 'f'))
        return scan_float_bits(token, at + 2, TOKEN_F32);
    if (*at == '0' && is_letter(at[1], 'd'))
        return scan_float_bits(token, at + 2, TOKEN_F64);
    char after_digits = *skip_digits(at);
    if (after_digits == '.' || is_letter(after_digits, 'e'))
        return scan_decimal_float(token, at);
    return scan_integer(token, at, *at == '0' ? 8 : 10);
}

static const char *scan_number(struct token *token, const char *at)
{
    const char *end = scan_literal(token, at);
    if (token->kind != TOKEN_INVALID && is_name_character(*end))
        return reject(token, end, "malformed number");
    return end;
}

/* .5 and .5e3 are numbers; .2d and .16x64b are modifiers. */
static bool starts_fraction(const char *dot)
{
    const char *end = skip_digits(dot + 1);
    return end != dot + 1 && (!is_name_character(*end) || is_letter(*end, 'e'));
}

/* As in ptxas, a backslash escapes nothing. */
static const char *scan_string(struct token *token, const char *at)
{
    const char *end = at + 1 + strcspn(at + 1, "\"\n");
    if (*end != '"')
        return reject(token, end, "this string never ends");
    token->kind = TOKEN_STRING;
    return end + 1;
}

static const char *scan_operator(struct token *token, const char *at)
{
    static const struct {
        char text[3];
        enum token_kind kind;
    } pairs[] = {
        {"<<", TOKEN_SHIFT_LEFT}, {">>", TOKEN_SHIFT_RIGHT}, {"<=", TOKEN_AT_MOST},
        {">=", TOKEN_AT_LEAST},   {"==", TOKEN_EQUAL},       {"!=", TOKEN_UNEQUAL},
        {"&&", TOKEN_AND},        {"||", TOKEN_OR},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (at[0] == pairs[i].text[0] && at[1] == pairs[i].text[1]) {
            token->kind = (int)pairs[i].kind;
            return at + 2;
        }
    }
    if (at[0] == '/' && at[1] == '*')
        return reject(token, at + 2, "this comment never ends");
    if (!strchr("<>=!&|^~*/%?", *at))
        return reject(token, at + 1, "this character has no place in PTX");
    token->kind = (unsigned char)*at;
    return at + 1;
}

static const char *scan_token(struct token *token, const char *at)
{
    switch (*at) {
    case '\0':
        token->kind = TOKEN_END;
        return at;
    case ',':
    case ';':
    case '[':
    case ']':
    case '{':
    case '}':
    case '(':
    case ')':
    case '+':
    case '-':
    case '@':
    case ':':
        token->kind = (unsigned char)*at;
        return at + 1;
    case '0' ... '9':
        return scan_number(token, at);
    case '"':
        return scan_string(token, at);
    case '.':
        if (starts_fraction(at))
            return scan_number(token, at);
        if (is_name_character(at[1]))
            return scan_word(token, at + 1, TOKEN_DOTTED);
        return scan_operator(token, at);
    default:
        if (is_name_character(at[*at == '%']))
            return scan_word(token, at, TOKEN_NAME);
        return scan_operator(token, at);
    }
}

void lexer_start(struct lexer *lexer, const char *text)
{
    *lexer = (struct lexer){.next = text, .line_start = text, .line = 1};
}

void lexer_next(struct lexer *lexer, struct token *token)
{
    const char *start = skip_blanks(lexer, lexer->next);
    token->text = start;
    token->line = lexer->line;
    token->column = (uint32_t)(start - lexer->line_start) + 1;
    lexer->next = scan_token(token, start);
    token->length = (uint32_t)(lexer->next - start);
}
