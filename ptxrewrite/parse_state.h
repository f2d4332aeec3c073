/* What the parser's files share: the cursor over tokens, the names in scope, and the way to fail.
 * A failure jumps straight back to ptx_parse(), which can release everything because all memory is
 * in the module's arena or in this state. So no function here returns an error. */
#ifndef PKFT_PTXREWRITE_PARSE_STATE_H
#define PKFT_PTXREWRITE_PARSE_STATE_H

#include <setjmp.h>

#include "common/array.h"
#include "ptxrewrite/lexer.h"
#include "ptxrewrite/parser.h"

/* A use of a name that a later declaration may still claim, such as a forward branch. */
struct pending_use {
    struct ptx_operand *operand;
};

struct scopes {
    struct name **buckets;
    uint32_t bucket_count, name_count;
    struct declaration *newest;
    ARRAY(struct pending_use) pending;
    uint32_t depth;                            /* 0 at module scope */
    size_t first_pending[PTX_MAX_NESTING + 1]; /* of each open scope */
};

struct parser {
    struct lexer lexer;
    struct token token;       /* the next one */
    const char *consumed_end; /* of the one before it */
    struct ptx_module *module;
    struct ptx_function *function; /* NULL at module scope */
    uint32_t label_count;
    uint32_t bracket_depth;
    struct scopes scopes;
    /* Lists grow here, and move to the arena when their length is known. */
    ARRAY(struct ptx_operand) operands;
    ARRAY(struct ptx_variable *) parameters;
    bool is_lenient;
    jmp_buf *failed;
    int status;
    struct error *error;
};

/* parse_cursor.c */

/* Reports the place of the next token. */
_Noreturn void parser_fail(struct parser *parser, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
_Noreturn void parser_fail_expecting(struct parser *parser, const char *expected);
_Noreturn void parser_fail_for_memory(struct parser *parser);

#define PARSER_PUSH(parser, array, ...)                                                            \
    do {                                                                                           \
        if (ARRAY_PUSH(array, __VA_ARGS__) < 0)                                                    \
            parser_fail_for_memory(parser);                                                        \
    } while (0)

void *parser_allocate(struct parser *parser, size_t bytes);
void *parser_copy(struct parser *parser, const void *bytes, size_t length);
struct ptx_statement *parser_new_statement(struct parser *parser, enum ptx_statement_kind kind);
/* The text from `start` to the end of the last token consumed; "" if that ended before `start`. */
const char *parser_text_since(struct parser *parser, const char *start);

void parser_advance(struct parser *parser);
void parser_expect(struct parser *parser, int kind);
/* `spelling` is a name, or a dotted word with its dot. */
static inline bool parser_at_word(const struct parser *parser, const char *spelling)
{
    const struct token *token = &parser->token;
    return token->text[0] == spelling[0] && token->length == strlen(spelling) &&
           memcmp(token->text, spelling, strlen(spelling)) == 0;
}

bool parser_accept_word(struct parser *parser, const char *spelling);
/* Consumes a name or a dotted word, as `kind` says, and returns it interned, without the dot. */
const char *parser_expect_word(struct parser *parser, int kind);
uint64_t parser_expect_integer(struct parser *parser, uint64_t largest);
/* Consumes `open`, and all up to the `close` that matches it, which is left as the next token. */
void parser_skip_brackets(struct parser *parser, int open, int close);

/* Bounds the parser's recursion within an operand. */
void parser_descend(struct parser *parser);
void parser_ascend(struct parser *parser);

static inline bool parser_at(const struct parser *parser, int kind)
{
    return parser->token.kind == kind;
}

static inline bool parser_accept(struct parser *parser, int kind)
{
    if (!parser_at(parser, kind))
        return false;
    parser_advance(parser);
    return true;
}

/* parse_scopes.c. Every name given to these functions comes from scopes_intern(). */

const char *scopes_intern(struct parser *parser, const char *text, uint32_t length, uint32_t hash);
void scopes_open(struct parser *parser);
void scopes_close(struct parser *parser);
/* Ends module scope. */
void scopes_finish(struct parser *parser);
void scopes_declare_variable(struct parser *parser, struct ptx_variable *variable);
void scopes_declare_function(struct parser *parser, struct ptx_function *function);
void scopes_declare_label(struct parser *parser, const char *name, struct ptx_statement *label);
/* The operand is a NAME, at the address where it will stay. */
void scopes_resolve(struct parser *parser, struct ptx_operand *operand);
void scopes_release(struct scopes *scopes);

/* parse_constants.c. A constant is an operand of kind INTEGER, F32 or F64. */

/* `sign` is a '!' or '-' that the caller has already consumed, or 0. */
struct ptx_operand parse_constant(struct parser *parser, int sign);
int64_t parse_integer_constant(struct parser *parser);
/* False for WARP_SZ, which is a constant. */
bool parser_at_symbol(const struct parser *parser);

/* parse_operands.c */

/* Both take a list with commas, and the semicolon after it. */
struct ptx_operand *parse_operands(struct parser *parser, bool of_call, uint32_t *count);
struct ptx_operand *parse_targets(struct parser *parser, uint32_t *count);
/* Takes any statement up to its semicolon, and keeps the words that could be names. */
struct ptx_operand *parse_words(struct parser *parser, uint32_t *count);
struct ptx_operand *parse_guard(struct parser *parser);
struct ptx_operand *parse_initializer(struct parser *parser);

/* parse_declarations.c */

enum ptx_linkage parse_linkage(struct parser *parser);
/* Returns a list, with a statement for each name. */
struct ptx_statement *parse_variables(struct parser *parser, enum ptx_linkage linkage);
/* From after .entry, .func or .callprototype to before the body or semicolon; declares the
 * parameters in the current scope, and makes the function the current one. */
struct ptx_function *parse_signature(struct parser *parser);
/* The strings after .pragma, and the semicolon. */
void parser_skip_pragma(struct parser *parser);

#endif
