/* The parser's small steps: consuming tokens, allocating, and failing with a line and a column. */
#include "ptxrewrite/parse_state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util.h"

enum {
    QUOTED_TOKEN_BYTES = 40
};

void parser_fail(struct parser *parser, const char *format, ...)
{
    char problem[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    parser->status = error_set(parser->error, -EBADMSG, "line %u, column %u: %s",
                               parser->token.line, parser->token.column, problem);
    longjmp(*parser->failed, 1);
}

void parser_fail_expecting(struct parser *parser, const char *expected)
{
    if (parser_at(parser, TOKEN_END))
        parser_fail(parser, "expected %s, but the text ends", expected);
    parser_fail(parser, "expected %s, not `%.*s`", expected,
                (int)min_u64(parser->token.length, QUOTED_TOKEN_BYTES), parser->token.text);
}

void parser_fail_for_memory(struct parser *parser)
{
    parser->status = error_set(parser->error, -ENOMEM, "out of memory while parsing PTX");
    longjmp(*parser->failed, 1);
}

static void *require_memory(struct parser *parser, void *piece)
{
    if (!piece)
        parser_fail_for_memory(parser);
    return piece;
}

void *parser_allocate(struct parser *parser, size_t bytes)
{
    return require_memory(parser, arena_allocate(&parser->module->arena, bytes));
}

void *parser_copy(struct parser *parser, const void *bytes, size_t length)
{
    return require_memory(parser, arena_copy(&parser->module->arena, bytes, length));
}

const char *parser_text_since(struct parser *parser, const char *start)
{
    size_t length = parser->consumed_end > start ? (size_t)(parser->consumed_end - start) : 0;
    return require_memory(parser, arena_copy_text(&parser->module->arena, start, length));
}

struct ptx_statement *parser_new_statement(struct parser *parser, enum ptx_statement_kind kind)
{
    struct ptx_statement *statement = parser_allocate(parser, sizeof *statement);
    statement->kind = kind;
    statement->line = parser->token.line;
    return statement;
}

void parser_advance(struct parser *parser)
{
    parser->consumed_end = parser->lexer.next;
    lexer_next(&parser->lexer, &parser->token);
    if (parser_at(parser, TOKEN_INVALID))
        parser_fail(parser, "%s", parser->token.problem);
}

void parser_expect(struct parser *parser, int kind)
{
    if (parser_accept(parser, kind))
        return;
    const char quoted[] = {'`', (char)kind, '`', '\0'};
    parser_fail_expecting(parser, kind == TOKEN_STRING ? "a string" : quoted);
}

bool parser_accept_word(struct parser *parser, const char *spelling)
{
    if (!parser_at_word(parser, spelling))
        return false;
    parser_advance(parser);
    return true;
}

const char *parser_expect_word(struct parser *parser, int kind)
{
    if (!parser_at(parser, kind))
        parser_fail_expecting(parser,
                              kind == TOKEN_NAME ? "a name" : "a word that starts with `.`");
    const struct token *token = &parser->token;
    uint32_t dot = kind == TOKEN_DOTTED;
    const char *word = scopes_intern(parser, token->text + dot, token->length - dot, token->hash);
    parser_advance(parser);
    return word;
}

uint64_t parser_expect_integer(struct parser *parser, uint64_t largest)
{
    if (!parser_at(parser, TOKEN_INTEGER))
        parser_fail_expecting(parser, "an integer");
    uint64_t value = parser->token.value;
    if (value > largest)
        parser_fail(parser, "this number is above the limit of %" PRIu64, largest);
    parser_advance(parser);
    return value;
}

void parser_skip_brackets(struct parser *parser, int open, int close)
{
    parser_expect(parser, open);
    for (size_t depth = 1;; parser_advance(parser)) {
        /* No such brackets hold a semicolon. Stopping there keeps a lenient parse linear. */
        if (parser_at(parser, TOKEN_END) || parser_at(parser, ';'))
            parser_expect(parser, close);
        depth += parser_at(parser, open);
        if (parser_at(parser, close) && --depth == 0)
            return;
    }
}

void parser_descend(struct parser *parser)
{
    if (++parser->bracket_depth > PTX_MAX_NESTING)
        parser_fail(parser, "this operand nests more than %d deep", PTX_MAX_NESTING);
}

void parser_ascend(struct parser *parser)
{
    parser->bracket_depth--;
}
