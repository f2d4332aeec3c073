/* Names and scopes. Each spelling is stored once, and points at its innermost declaration. A
 * register is resolved where it is used; any other name is settled as the scopes around it close,
 * since labels and functions may be declared after their use. */
#include "ptxrewrite/parse_state.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_BUCKET_COUNT = 256,
    MAX_INDEX_DIGITS = 9,
};

struct name {
    struct name *next_in_bucket;
    struct declaration *declared; /* under exactly this name */
    struct declaration *range;    /* as the %r of %r<9> */
    struct name *stem;            /* for %r7, %r; NULL if no number ends the name */
    uint32_t index;               /* and 7 */
    uint32_t hash, length;
    char text[];
};

struct declaration {
    struct declaration *older;    /* of any name */
    struct declaration *shadowed; /* of the same name */
    struct declaration **slot;    /* in its name */
    uint32_t depth;
    enum ptx_binding binding;
    struct ptx_variable *variable;
    struct ptx_function *function;
    struct ptx_statement *label;
};

static struct name *name_of(const char *interned)
{
    return (struct name *)(interned - offsetof(struct name, text));
}

static struct name **bucket_of(const struct scopes *scopes, uint32_t hash)
{
    return &scopes->buckets[(hash ^ hash >> 15) & (scopes->bucket_count - 1)];
}

static void link_name(struct scopes *scopes, struct name *name)
{
    struct name **bucket = bucket_of(scopes, name->hash);
    name->next_in_bucket = *bucket;
    *bucket = name;
}

static void grow_table(struct parser *parser)
{
    struct scopes *scopes = &parser->scopes;
    struct name **old = scopes->buckets;
    uint32_t old_count = scopes->bucket_count;
    scopes->bucket_count = old_count ? 4 * old_count : FIRST_BUCKET_COUNT;
    scopes->buckets = parser_allocate(parser, scopes->bucket_count * sizeof(struct name *));
    for (uint32_t i = 0; i < old_count; i++) {
        while (old[i]) {
            struct name *name = old[i];
            old[i] = name->next_in_bucket;
            link_name(scopes, name);
        }
    }
}

/* Most names are too short for a call of memcmp to pay. */
static inline bool is_spelt(const struct name *name, const char *text, uint32_t length)
{
    if (name->length != length)
        return false;
    if (length >= 4 && length <= 8)
        return memcmp(name->text, text, 4) == 0 &&
               memcmp(name->text + length - 4, text + length - 4, 4) == 0;
    if (length >= 2 && length < 4)
        return memcmp(name->text, text, 2) == 0 && name->text[length - 1] == text[length - 1];
    return memcmp(name->text, text, length) == 0;
}

static inline struct name *find_name(const struct scopes *scopes, const char *text, uint32_t length,
                                     uint32_t hash)
{
    struct name *name = scopes->buckets ? *bucket_of(scopes, hash) : NULL;
    while (name && (name->hash != hash || !is_spelt(name, text, length)))
        name = name->next_in_bucket;
    return name;
}

static struct name *add_name(struct parser *parser, const char *text, uint32_t length,
                             uint32_t hash)
{
    struct scopes *scopes = &parser->scopes;
    if (scopes->name_count++ == scopes->bucket_count / 2)
        grow_table(parser);
    struct name *name = parser_allocate(parser, sizeof *name + length + 1);
    name->hash = hash;
    name->length = length;
    memcpy(name->text, text, length);
    link_name(scopes, name);
    return name;
}

/* As in ptxas, all the digits at the end are the index. */
static void split_index(struct parser *parser, struct name *name)
{
    uint32_t length = name->length;
    while (length > 0 && name->text[length - 1] >= '0' && name->text[length - 1] <= '9')
        length--;
    if (length == name->length || name->length - length > MAX_INDEX_DIGITS)
        return;
    name->index = (uint32_t)strtoul(name->text + length, NULL, 10);
    uint32_t hash = lexer_hash(name->text, length);
    name->stem = find_name(&parser->scopes, name->text, length, hash);
    if (!name->stem)
        name->stem = add_name(parser, name->text, length, hash);
}

const char *scopes_intern(struct parser *parser, const char *text, uint32_t length, uint32_t hash)
{
    struct name *name = find_name(&parser->scopes, text, length, hash);
    if (!name) {
        name = add_name(parser, text, length, hash);
        split_index(parser, name);
    }
    return name->text;
}

static struct declaration *declare(struct parser *parser, struct declaration **slot,
                                   enum ptx_binding binding)
{
    struct declaration *declaration = parser_allocate(parser, sizeof *declaration);
    *declaration = (struct declaration){.older = parser->scopes.newest,
                                        .shadowed = *slot,
                                        .slot = slot,
                                        .depth = parser->scopes.depth,
                                        .binding = binding};
    parser->scopes.newest = declaration;
    *slot = declaration;
    return declaration;
}

static bool is_in_this_scope(const struct parser *parser, const struct declaration *declaration)
{
    return declaration && declaration->depth == parser->scopes.depth;
}

void scopes_declare_variable(struct parser *parser, struct ptx_variable *variable)
{
    struct name *name = name_of(variable->name);
    if (variable->is_range && is_in_this_scope(parser, name->range))
        parser_fail(parser, "the range `%.60s` is declared twice", name->text);
    struct declaration **slot = variable->is_range ? &name->range : &name->declared;
    if (variable->linkage == PTX_LINKAGE_EXTERN && is_in_this_scope(parser, *slot))
        return;
    declare(parser, slot, PTX_BINDING_VARIABLE)->variable = variable;
}

void scopes_declare_function(struct parser *parser, struct ptx_function *function)
{
    struct name *name = name_of(function->name);
    bool defined = name->declared && name->declared->function && name->declared->function->has_body;
    if (defined && function->has_body)
        parser_fail(parser, "the function `%.60s` is defined twice", name->text);
    if (!defined)
        declare(parser, &name->declared, PTX_BINDING_FUNCTION)->function = function;
}

void scopes_declare_label(struct parser *parser, const char *name, struct ptx_statement *label)
{
    struct declaration **slot = &name_of(name)->declared;
    if (is_in_this_scope(parser, *slot))
        parser_fail(parser, "the label `%.60s` is declared twice", name);
    declare(parser, slot, PTX_BINDING_LABEL)->label = label;
}

static void bind_operand(struct ptx_operand *operand, const struct declaration *declaration)
{
    operand->binding = declaration->binding;
    operand->index = 0;
    if (declaration->binding == PTX_BINDING_VARIABLE)
        operand->variable = declaration->variable;
    else if (declaration->binding == PTX_BINDING_FUNCTION)
        operand->function = declaration->function;
    else
        operand->label = declaration->label;
}

/* The innermost range that is long enough to hold the name. */
static const struct declaration *find_range(const struct name *name)
{
    const struct declaration *range = name->stem ? name->stem->range : NULL;
    while (range && name->index >= range->variable->range)
        range = range->shadowed;
    return range;
}

void scopes_resolve(struct parser *parser, struct ptx_operand *operand)
{
    const struct name *name = name_of(operand->name);
    const struct declaration *range = find_range(name);
    if (range && (!name->declared || name->declared->depth < range->depth)) {
        bind_operand(operand, range);
        operand->index = name->index;
        return;
    }
    if (name->declared)
        bind_operand(operand, name->declared);
    if (!ptx_is_register(operand))
        PARSER_PUSH(parser, &parser->scopes.pending, (struct pending_use){operand});
}

/* True if the closing scope declares the name. A variable there claims only uses that follow it. */
static bool settle(const struct parser *parser, struct ptx_operand *operand)
{
    const struct declaration *declaration = name_of(operand->name)->declared;
    if (!is_in_this_scope(parser, declaration))
        return false;
    if (declaration->binding != PTX_BINDING_VARIABLE || declaration->depth == 0)
        bind_operand(operand, declaration);
    return operand->binding != PTX_BINDING_NONE;
}

void scopes_finish(struct parser *parser)
{
    struct scopes *scopes = &parser->scopes;
    size_t kept = scopes->first_pending[scopes->depth];
    for (size_t i = kept; i < scopes->pending.count; i++)
        if (!settle(parser, scopes->pending.items[i].operand))
            scopes->pending.items[kept++] = scopes->pending.items[i];
    scopes->pending.count = kept;

    for (; is_in_this_scope(parser, scopes->newest); scopes->newest = scopes->newest->older)
        *scopes->newest->slot = scopes->newest->shadowed;
}

void scopes_open(struct parser *parser)
{
    struct scopes *scopes = &parser->scopes;
    if (scopes->depth == PTX_MAX_NESTING)
        parser_fail(parser, "scopes nest more than %d deep", PTX_MAX_NESTING);
    scopes->first_pending[++scopes->depth] = scopes->pending.count;
}

void scopes_close(struct parser *parser)
{
    scopes_finish(parser);
    parser->scopes.depth--;
}

void scopes_release(struct scopes *scopes)
{
    free(scopes->pending.items);
}
