/* Declarations: variables, parameters, and the signatures of functions. */
#include "ptxrewrite/parse_state.h"

#include <string.h>

#include "common/util.h"

enum {
    MAX_ALIGNMENT = 1 << 30
};

static bool accept_dotted(struct parser *parser, const char *word)
{
    const struct token *token = &parser->token;
    if (token->kind != TOKEN_DOTTED || token->text[1] != word[0] ||
        strncmp(token->text + 1, word, token->length - 1) != 0 || word[token->length - 1] != '\0')
        return false;
    parser_advance(parser);
    return true;
}

enum ptx_linkage parse_linkage(struct parser *parser)
{
    for (enum ptx_linkage linkage = PTX_LINKAGE_EXTERN; linkage < PTX_LINKAGE_COUNT; linkage++)
        if (accept_dotted(parser, ptx_linkage_name(linkage)))
            return linkage;
    return PTX_LINKAGE_NONE;
}

static bool accept_space(struct parser *parser, enum ptx_space *result)
{
    for (enum ptx_space space = 0; space < PTX_SPACE_COUNT; space++) {
        if (accept_dotted(parser, ptx_space_name(space))) {
            *result = space;
            return true;
        }
    }
    return false;
}

static bool accept_type(struct parser *parser, enum ptx_type *result)
{
    for (enum ptx_type type = 0; type < PTX_TYPE_COUNT; type++) {
        if (accept_dotted(parser, ptx_type_name(type))) {
            *result = type;
            return true;
        }
    }
    return false;
}

static bool accept_vector(struct parser *parser, uint32_t *length)
{
    static const char *const words[] = {"v2", "v4", "v8"};
    for (unsigned i = 0; i < COUNT_OF(words); i++) {
        if (accept_dotted(parser, words[i])) {
            *length = 2U << i;
            return true;
        }
    }
    return false;
}

static bool accept_alignment(struct parser *parser, uint32_t *alignment)
{
    if (!accept_dotted(parser, "align"))
        return false;
    uint64_t value = parser->token.value;
    if (parser_at(parser, TOKEN_INTEGER) && (value == 0 || (value & (value - 1)) != 0))
        parser_fail(parser, "an alignment must be a power of two");
    *alignment = (uint32_t)parser_expect_integer(parser, MAX_ALIGNMENT);
    return true;
}

/* ".attribute" "(" ... ")" */
static bool accept_attributes(struct parser *parser, const char **attributes)
{
    if (!accept_dotted(parser, "attribute"))
        return false;
    const char *inside = parser->token.text + 1;
    parser_skip_brackets(parser, '(', ')');
    *attributes = parser_text_since(parser, inside);
    parser_advance(parser);
    return true;
}

/* ".ptr" [space] [".align" integer] */
static bool accept_pointer(struct parser *parser, struct ptx_variable *variable)
{
    if (!accept_dotted(parser, "ptr"))
        return false;
    variable->is_pointer = true;
    accept_space(parser, &variable->pointee_space);
    accept_alignment(parser, &variable->pointee_alignment);
    return true;
}

/* All that comes before the name, in any order. */
static struct ptx_variable parse_qualifiers(struct parser *parser, enum ptx_linkage linkage)
{
    struct ptx_variable variable = {.function = parser->function,
                                    .linkage = linkage,
                                    .space = PTX_SPACE_COUNT,
                                    .type = PTX_TYPE_COUNT,
                                    .vector = 1,
                                    .pointee_space = PTX_SPACE_COUNT};
    while (accept_space(parser, &variable.space) || accept_type(parser, &variable.type) ||
           accept_alignment(parser, &variable.alignment) ||
           accept_vector(parser, &variable.vector) || accept_pointer(parser, &variable) ||
           accept_attributes(parser, &variable.attributes))
        continue;
    if (variable.space == PTX_SPACE_COUNT)
        parser_fail_expecting(parser, "a declaration");
    if (variable.type == PTX_TYPE_COUNT)
        parser_fail_expecting(parser, "a type");
    return variable;
}

static void parse_dimensions(struct parser *parser, struct ptx_variable *variable)
{
    uint64_t lengths[PTX_MAX_DIMENSIONS];
    uint32_t count = 0;
    for (; parser_accept(parser, '['); count++) {
        if (count == PTX_MAX_DIMENSIONS)
            parser_fail(parser, "an array has more than %d dimensions", PTX_MAX_DIMENSIONS);
        int64_t length = parser_at(parser, ']') ? 0 : parse_integer_constant(parser);
        if (length < 0)
            parser_fail(parser, "an array's length is negative");
        lengths[count] = (uint64_t)length;
        parser_expect(parser, ']');
    }
    variable->dimension_count = count;
    variable->dimensions = count ? parser_copy(parser, lengths, count * sizeof *lengths) : NULL;
}

static void number_registers(struct parser *parser, struct ptx_variable *variable)
{
    struct ptx_function *function = parser->function;
    if (!function)
        parser_fail(parser, "the register `%.60s` is outside any function", variable->name);
    variable->first_register = function->register_count;
    function->register_count += variable->is_range ? variable->range : 1;
    if (function->register_count > PTX_MAX_REGISTERS)
        parser_fail(parser, "a function has more than %d registers", PTX_MAX_REGISTERS);
}

/* declarator = name ("<" integer ">" | {"[" [constant] "]"}) ["=" initializer] */
static struct ptx_variable *parse_declarator(struct parser *parser,
                                             const struct ptx_variable *qualifiers)
{
    struct ptx_variable *variable = parser_copy(parser, qualifiers, sizeof *variable);
    variable->line = parser->token.line;
    variable->name = parser_expect_word(parser, TOKEN_NAME);
    variable->is_range = parser_accept(parser, '<');
    if (variable->is_range) {
        variable->range = (uint32_t)parser_expect_integer(parser, PTX_MAX_REGISTERS);
        parser_expect(parser, '>');
    } else {
        parse_dimensions(parser, variable);
    }
    if (variable->space == PTX_SPACE_REG)
        number_registers(parser, variable);
    scopes_declare_variable(parser, variable);
    if (parser_accept(parser, '='))
        variable->initializer = parse_initializer(parser);
    if (ptx_variable_bytes(variable) > INT64_MAX)
        parser_fail(parser, "the array `%.60s` is too large", variable->name);
    return variable;
}

/* variables = qualifiers declarator {"," declarator} ";" */
struct ptx_statement *parse_variables(struct parser *parser, enum ptx_linkage linkage)
{
    struct ptx_variable qualifiers = parse_qualifiers(parser, linkage);
    struct ptx_statement *first = NULL, **tail = &first;
    do {
        *tail = parser_new_statement(parser, PTX_STATEMENT_VARIABLE);
        (*tail)->variable = parse_declarator(parser, &qualifiers);
        tail = &(*tail)->next;
    } while (parser_accept(parser, ','));
    parser_expect(parser, ';');
    return first;
}

/* parameters = ["(" [qualifiers declarator {"," qualifiers declarator}] ")"] */
static struct ptx_variable **parse_parameters(struct parser *parser, uint32_t *count)
{
    if (!parser_accept(parser, '(') || parser_accept(parser, ')'))
        return NULL;
    uint64_t bytes = 0;
    parser->parameters.count = 0;
    do {
        struct ptx_variable qualifiers = parse_qualifiers(parser, PTX_LINKAGE_NONE);
        struct ptx_variable *parameter = parse_declarator(parser, &qualifiers);
        PARSER_PUSH(parser, &parser->parameters, parameter);
        bytes = round_up(bytes, ptx_variable_alignment(parameter)) + ptx_variable_bytes(parameter);
        if (bytes > PTX_MAX_PARAMETER_BYTES)
            parser_fail(parser, "parameters take more than %d bytes", PTX_MAX_PARAMETER_BYTES);
    } while (parser_accept(parser, ','));
    parser_expect(parser, ')');
    *count = (uint32_t)parser->parameters.count;
    return parser_copy(parser, parser->parameters.items, *count * sizeof(struct ptx_variable *));
}

void parser_skip_pragma(struct parser *parser)
{
    do
        parser_expect(parser, TOKEN_STRING);
    while (parser_accept(parser, ','));
    parser_expect(parser, ';');
}

static bool at_tuning(const struct parser *parser)
{
    static const char *const words[] = {
        ".maxnreg",
        ".maxntid",
        ".reqntid",
        ".minnctapersm",
        ".maxnctapersm",
        ".noreturn",
        ".pragma",
        ".abi_preserve",
        ".abi_preserve_control",
        ".explicitcluster",
        ".reqnctapercluster",
        ".maxclusterrank",
        ".blocksareclusters",
        ".local_maxnreg",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (parser_at_word(parser, words[i]))
            return true;
    return false;
}

/* tuning = ".pragma" strings ";" | word [integer {"," integer}] */
static struct ptx_tuning *parse_tuning(struct parser *parser)
{
    struct ptx_tuning *tuning = parser_allocate(parser, sizeof *tuning);
    tuning->name = parser_expect_word(parser, TOKEN_DOTTED);
    if (strcmp(tuning->name, "pragma") == 0) {
        const char *start = parser->token.text;
        parser_skip_pragma(parser);
        tuning->text = parser_text_since(parser, start);
    } else if (parser_at(parser, TOKEN_INTEGER)) {
        do
            tuning->values[tuning->value_count++] = parser_expect_integer(parser, UINT32_MAX);
        while (tuning->value_count < COUNT_OF(tuning->values) && parser_accept(parser, ','));
    }
    return tuning;
}

/* signature = [attributes] parameters name parameters {tuning} */
struct ptx_function *parse_signature(struct parser *parser)
{
    struct ptx_function *function = parser_allocate(parser, sizeof *function);
    parser->function = function;
    function->line = parser->token.line;
    accept_attributes(parser, &function->attributes);
    function->results = parse_parameters(parser, &function->result_count);
    function->name = parser_expect_word(parser, TOKEN_NAME);
    function->parameters = parse_parameters(parser, &function->parameter_count);
    for (struct ptx_tuning **tail = &function->tunings; at_tuning(parser); tail = &(*tail)->next)
        *tail = parse_tuning(parser);
    return function;
}
