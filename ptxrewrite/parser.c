/* The top of PTX's grammar: a module, its functions and their statements. */
#include "ptxrewrite/parser.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "ptxrewrite/parse_state.h"

/* ".loc" file line column {"," name (name [offset] | file line column)}; it has no terminator. */
static void skip_location(struct parser *parser)
{
    for (;;) {
        if (parser_at(parser, TOKEN_INTEGER)) {
            for (int i = 0; i < 3; i++)
                parser_expect_integer(parser, UINT64_MAX);
        } else {
            parser_expect_word(parser, parser_at(parser, TOKEN_DOTTED) ? TOKEN_DOTTED : TOKEN_NAME);
            if (parser_accept(parser, '+'))
                parser_expect_integer(parser, UINT64_MAX);
        }
        if (!parser_accept(parser, ','))
            return;
        parser_expect_word(parser, TOKEN_NAME);
    }
}

/* ".file" integer string {"," integer} */
static void skip_file(struct parser *parser)
{
    parser_expect_integer(parser, UINT64_MAX);
    parser_expect(parser, TOKEN_STRING);
    while (parser_accept(parser, ','))
        parser_expect_integer(parser, UINT64_MAX);
}

/* ".section" word "{" ... "}" */
static void skip_section(struct parser *parser)
{
    parser_expect_word(parser, TOKEN_DOTTED);
    parser_skip_brackets(parser, '{', '}');
    parser_advance(parser);
}

/* ".alias" name "," name ";" */
static void skip_alias(struct parser *parser)
{
    parser_expect_word(parser, TOKEN_NAME);
    parser_expect(parser, ',');
    parser_expect_word(parser, TOKEN_NAME);
    parser_expect(parser, ';');
}

/* NULL if no directive that is kept as text comes next. */
static struct ptx_statement *parse_directive(struct parser *parser)
{
    static const struct {
        const char *word;
        void (*skip)(struct parser *);
    } directives[] = {
        {".loc", skip_location},    {".pragma", parser_skip_pragma}, {".file", skip_file},
        {".section", skip_section}, {".alias", skip_alias},
    };
    for (size_t i = 0; i < COUNT_OF(directives); i++) {
        if (!parser_at_word(parser, directives[i].word))
            continue;
        struct ptx_statement *statement = parser_new_statement(parser, PTX_STATEMENT_DIRECTIVE);
        statement->directive.name = parser_expect_word(parser, TOKEN_DOTTED);
        const char *start = parser->token.text;
        directives[i].skip(parser);
        statement->directive.text = parser_text_since(parser, start);
        return statement;
    }
    return NULL;
}

static void parse_prototype(struct parser *parser, const char *name,
                            struct ptx_statement *statement)
{
    struct ptx_function *enclosing = parser->function;
    scopes_open(parser);
    statement->kind = PTX_STATEMENT_PROTOTYPE;
    statement->function = parse_signature(parser);
    statement->function->name = name;
    scopes_close(parser);
    parser->function = enclosing;
    parser_expect(parser, ';');
}

/* name ":" [".callprototype" signature ";" | (".branchtargets" | ".calltargets") names ";"] */
static void parse_labelled(struct parser *parser, const char *name, struct ptx_statement *statement)
{
    scopes_declare_label(parser, name, statement);
    parser_advance(parser);
    bool are_functions = parser_accept_word(parser, ".calltargets");
    if (are_functions || parser_accept_word(parser, ".branchtargets")) {
        struct ptx_targets *targets = &statement->targets;
        statement->kind = PTX_STATEMENT_TARGETS;
        *targets = (struct ptx_targets){.name = name, .are_functions = are_functions};
        targets->items = parse_targets(parser, &targets->count);
    } else if (parser_accept_word(parser, ".callprototype")) {
        parse_prototype(parser, name, statement);
    } else {
        statement->kind = PTX_STATEMENT_LABEL;
        statement->label = (struct ptx_label){.name = name, .number = parser->label_count++};
    }
}

static void parse_modifiers(struct parser *parser, struct ptx_instruction *instruction)
{
    const char *modifiers[PTX_MAX_MODIFIERS];
    uint32_t count = 0;
    while (parser_at(parser, TOKEN_DOTTED)) {
        if (count == PTX_MAX_MODIFIERS)
            parser_fail(parser, "an opcode has more than %d modifiers", PTX_MAX_MODIFIERS);
        modifiers[count++] = parser_expect_word(parser, TOKEN_DOTTED);
    }
    instruction->modifiers = parser_copy(parser, modifiers, count * sizeof(const char *));
    instruction->modifier_count = count;
}

/* labelled | ["@" guard] name {modifier} operands ";" */
static struct ptx_statement *parse_instruction_or_label(struct parser *parser)
{
    struct ptx_statement *statement = parser_new_statement(parser, PTX_STATEMENT_INSTRUCTION);
    struct ptx_operand *guard = parser_accept(parser, '@') ? parse_guard(parser) : NULL;
    if (!parser_at(parser, TOKEN_NAME))
        parser_fail_expecting(parser, guard ? "an opcode" : "a statement or `}`");
    const char *name = parser_expect_word(parser, TOKEN_NAME);
    if (!guard && parser_at(parser, ':')) {
        parse_labelled(parser, name, statement);
        return statement;
    }

    struct ptx_instruction *instruction = &statement->instruction;
    instruction->guard = guard;
    instruction->opcode = name;
    parse_modifiers(parser, instruction);
    instruction->operands =
        parse_operands(parser, ptx_is_word(name, "call"), &instruction->operand_count);
    return statement;
}

static struct ptx_statement *parse_brace(struct parser *parser)
{
    bool opens = parser_at(parser, '{');
    struct ptx_statement *statement =
        parser_new_statement(parser, opens ? PTX_STATEMENT_OPEN : PTX_STATEMENT_CLOSE);
    if (opens)
        scopes_open(parser);
    else
        scopes_close(parser);
    parser_advance(parser);
    return statement;
}

/* Returns one statement, or one for each name of a declaration. */
static struct ptx_statement *parse_statement(struct parser *parser)
{
    if (parser_at(parser, '{') || parser_at(parser, '}'))
        return parse_brace(parser);
    if (!parser_at(parser, TOKEN_DOTTED))
        return parse_instruction_or_label(parser);
    struct ptx_statement *directive = parse_directive(parser);
    return directive ? directive : parse_variables(parser, parse_linkage(parser));
}

/* Runs a step, and returns NULL if it fails. Apart from its callers, so that no local variable that
 * changes lives across the jump. */
static struct ptx_statement *attempt(struct parser *parser,
                                     struct ptx_statement *(*step)(struct parser *))
{
    jmp_buf failed, *outer = parser->failed;
    parser->failed = &failed;
    if (setjmp(failed) != 0) {
        parser->failed = outer;
        return NULL;
    }
    struct ptx_statement *result = step(parser);
    parser->failed = outer;
    return result;
}

static struct ptx_statement *parse_unreadable(struct parser *parser)
{
    struct ptx_statement *statement = parser_new_statement(parser, PTX_STATEMENT_INSTRUCTION);
    struct ptx_instruction *instruction = &statement->instruction;
    instruction->opcode = "";
    instruction->problem =
        parser_copy(parser, parser->error->text, strlen(parser->error->text) + 1);
    instruction->operands = parse_words(parser, &instruction->operand_count);
    if (!parser->module->problem)
        parser->module->problem = instruction->problem;
    return statement;
}

static struct ptx_statement *parse_statement_leniently(struct parser *parser)
{
    struct lexer lexer = parser->lexer;
    struct token token = parser->token;
    uint32_t depth = parser->scopes.depth;
    struct ptx_statement *statement = attempt(parser, parse_statement);
    if (statement)
        return statement;

    struct error cause = *parser->error;
    if (parser->status == -EBADMSG && parser->scopes.depth == depth &&
        parser->function->register_count <= PTX_MAX_REGISTERS) {
        parser->lexer = lexer;
        parser->token = token;
        parser->operands.count = parser->bracket_depth = 0;
        statement = attempt(parser, parse_unreadable);
    }
    if (!statement) {
        *parser->error = cause;
        longjmp(*parser->failed, 1);
    }
    return statement;
}

/* Links a list at `tail`, and returns the new tail. */
static struct ptx_statement **append(struct ptx_statement **tail, struct ptx_statement *list)
{
    for (*tail = list; *tail; tail = &(*tail)->next)
        continue;
    return tail;
}

/* body = "{" {statement} "}" */
static struct ptx_statement *parse_body(struct parser *parser)
{
    struct ptx_statement *body = NULL, **tail = &body;
    parser->label_count = 0;
    parser_expect(parser, '{');
    scopes_open(parser);
    uint32_t depth = parser->scopes.depth;
    while (!parser_at(parser, '}') || parser->scopes.depth > depth)
        if (!parser_accept(parser, ';'))
            tail = append(tail, parser->is_lenient ? parse_statement_leniently(parser)
                                                   : parse_statement(parser));
    scopes_close(parser);
    parser_advance(parser);
    return body;
}

/* function = (".entry" | ".func") signature [body] */
static struct ptx_statement *parse_function(struct parser *parser, enum ptx_linkage linkage)
{
    struct ptx_statement *statement = parser_new_statement(parser, PTX_STATEMENT_FUNCTION);
    bool is_kernel = parser_at_word(parser, ".entry");
    parser_advance(parser);
    scopes_open(parser);
    struct ptx_function *function = parse_signature(parser);
    function->linkage = linkage;
    function->is_kernel = is_kernel;
    function->number = parser->module->function_count++;
    function->has_body = parser_at(parser, '{');
    if (function->has_body)
        function->body = parse_body(parser);
    else if (!parser_at(parser, ';') && !parser_at(parser, TOKEN_DOTTED))
        parser_fail_expecting(parser, "`{` or `;`");
    scopes_close(parser);
    parser->function = NULL;
    scopes_declare_function(parser, function);
    statement->function = function;
    return statement;
}

static struct ptx_statement *parse_item(struct parser *parser)
{
    struct ptx_statement *directive = parse_directive(parser);
    if (directive)
        return directive;
    enum ptx_linkage linkage = parse_linkage(parser);
    if (parser_at_word(parser, ".entry") || parser_at_word(parser, ".func"))
        return parse_function(parser, linkage);
    return parse_variables(parser, linkage);
}

/* ".version" major "." minor, which the lexer takes for one number. */
static void parse_version(struct parser *parser)
{
    if (!parser_accept_word(parser, ".version"))
        parser_fail_expecting(parser, "`.version`, with which PTX starts");
    char *end;
    parser->module->version_major = (uint32_t)strtoul(parser->token.text, &end, 10);
    if (parser_at(parser, TOKEN_F64) && *end == '.')
        parser->module->version_minor = (uint32_t)strtoul(end + 1, &end, 10);
    if (!parser_at(parser, TOKEN_F64) || end != parser->token.text + parser->token.length)
        parser_fail_expecting(parser, "a version such as 8.0");
    parser_advance(parser);
}

/* ".target" name {"," name} */
static void parse_target(struct parser *parser)
{
    struct ptx_module *module = parser->module;
    if (!parser_accept_word(parser, ".target"))
        parser_fail_expecting(parser, "`.target`");
    if (strncmp(parser->token.text, "sm_", 3) != 0 &&
        strncmp(parser->token.text, "compute_", 8) != 0)
        parser_fail_expecting(parser, "a target such as sm_80");
    module->target = parser_expect_word(parser, TOKEN_NAME);
    module->architecture = (uint32_t)strtoul(strchrnul(module->target, '_') + 1, NULL, 10);
    const char *options = parser->token.text;
    while (parser_accept(parser, ','))
        parser_expect_word(parser, TOKEN_NAME);
    module->target_options = parser_text_since(parser, options);
}

static void parse_address_size(struct parser *parser)
{
    if (!parser_accept_word(parser, ".address_size"))
        return;
    if (parser->token.value != 32 && parser->token.value != 64)
        parser_fail_expecting(parser, "32 or 64");
    parser->module->address_size = (uint32_t)parser_expect_integer(parser, 64);
}

/* module = version target [address_size] {directive | [linkage] (function | variables)} */
static struct ptx_statement *parse_module(struct parser *parser)
{
    parser_advance(parser);
    parse_version(parser);
    parse_target(parser);
    parse_address_size(parser);
    struct ptx_statement **tail = &parser->module->statements;
    while (!parser_at(parser, TOKEN_END))
        if (!parser_accept(parser, ';'))
            tail = append(tail, parse_item(parser));
    scopes_finish(parser);
    parser->status = 0;
    return parser->module->statements;
}

static int parse(const char *text, size_t length, bool is_lenient, struct ptx_module **module,
                 struct error *error)
{
    *module = NULL;
    if (length > PTX_MAX_TEXT_BYTES)
        return error_set(error, -EBADMSG, "the text is longer than %d bytes", PTX_MAX_TEXT_BYTES);

    /* The NUL that ends this copy spares the lexer every bounds check. */
    char *terminated = strndup(length ? text : "", length);
    struct error cause;
    struct parser parser = {
        .module = calloc(1, sizeof *parser.module), .is_lenient = is_lenient, .error = &cause};
    lexer_start(&parser.lexer, terminated);
    if (terminated && parser.module)
        attempt(&parser, parse_module);
    else
        parser.status = error_set(&cause, -ENOMEM, "out of memory while parsing PTX");
    int status = parser.status < 0 ? error_set(error, parser.status, "%s", cause.text) : 0;
    if (status == 0)
        *module = parser.module;
    else
        ptx_module_release(parser.module);
    scopes_release(&parser.scopes);
    free(parser.operands.items);
    free(parser.parameters.items);
    free(terminated);
    return status;
}

int ptx_parse(const char *text, size_t length, struct ptx_module **module, struct error *error)
{
    return parse(text, length, false, module, error);
}

int ptx_parse_leniently(const char *text, size_t length, struct ptx_module **module,
                        struct error *error)
{
    return parse(text, length, true, module, error);
}

void ptx_module_release(struct ptx_module *module)
{
    if (module)
        arena_release(&module->arena);
    free(module);
}
