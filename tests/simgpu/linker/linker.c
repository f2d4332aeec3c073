/* Chooses one definition for each name, renames private names that collide, and prints prototypes,
 * then variables, then bodies, so that every name is declared before its use. Debug information
 * is dropped, since the inputs' file numbers collide. */
#include "tests/simgpu/linker/linker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/checksum.h"
#include "common/locate.h"
#include "common/map.h"
#include "common/util.h"
#include "ptxrewrite/printer.h"
#include "tests/simgpu/base/report.h"

struct symbol {
    struct ptx_statement *chosen; /* the best definition, or else a declaration */
    const struct ptx_module *first_user;
    bool is_used_by_several, is_placed;
};

struct linker {
    struct ptx_module *const *inputs;
    size_t input_count;
    struct map symbols; /* by the hash of the name */
    ARRAY(void *) owned;
    struct ptx_module output;
    struct ptx_statement **tail;
    struct error *error;
    int status;
};

enum strength {
    DECLARED,
    WEAK,
    STRONG
};

static const char **name_of(const struct ptx_statement *statement)
{
    return statement->kind == PTX_STATEMENT_FUNCTION ? &statement->function->name
                                                     : &statement->variable->name;
}

static enum ptx_linkage linkage_of(const struct ptx_statement *statement)
{
    return statement->kind == PTX_STATEMENT_FUNCTION ? statement->function->linkage
                                                     : statement->variable->linkage;
}

static enum strength strength_of(const struct ptx_statement *statement)
{
    enum ptx_linkage linkage = linkage_of(statement);
    if (linkage == PTX_LINKAGE_EXTERN ||
        (statement->kind == PTX_STATEMENT_FUNCTION && !statement->function->has_body))
        return DECLARED;
    return linkage == PTX_LINKAGE_WEAK || linkage == PTX_LINKAGE_COMMON ? WEAK : STRONG;
}

static struct symbol *symbol_named(struct linker *linker, const char *name)
{
    uint64_t key = max_u64(checksum(name, strlen(name), 0), 1);
    if (!map_get(&linker->symbols, key))
        must(map_put(&linker->symbols, key, must_allocate(sizeof(struct symbol))));
    return map_get(&linker->symbols, key);
}

static void *own(struct linker *linker, void *memory)
{
    must(ARRAY_PUSH(&linker->owned, memory));
    return memory;
}

static void note_user(struct linker *linker, size_t input, struct ptx_statement *statement)
{
    struct symbol *symbol = symbol_named(linker, *name_of(statement));
    if (!symbol->first_user)
        symbol->first_user = linker->inputs[input];
    symbol->is_used_by_several |= symbol->first_user != linker->inputs[input];
}

static void rename_private(struct linker *linker, size_t input, struct ptx_statement *statement)
{
    const char **name = name_of(statement);
    if (linkage_of(statement) != PTX_LINKAGE_NONE ||
        !symbol_named(linker, *name)->is_used_by_several)
        return;
    struct buffer unique = {0};
    must(buffer_printf(&unique, "%s$input%zu", *name, input));
    *name = own(linker, unique.bytes);
}

static void follow_renaming(void *context, const struct ptx_operand *name)
{
    (void)context;
    struct ptx_operand *operand = (struct ptx_operand *)name;
    if (name->binding == PTX_BINDING_FUNCTION)
        operand->name = name->function->name;
    else if (name->binding == PTX_BINDING_VARIABLE && !name->variable->function &&
             !name->variable->is_range)
        operand->name = name->variable->name;
}

static bool is_location(const struct ptx_statement *statement)
{
    return statement->kind == PTX_STATEMENT_DIRECTIVE &&
           strcmp(statement->directive.name, "loc") == 0;
}

static void revise(struct ptx_statement *statement)
{
    if (statement->kind == PTX_STATEMENT_INSTRUCTION)
        ptx_visit_names(statement->instruction.operands, statement->instruction.operand_count,
                        follow_renaming, NULL);
    else if (statement->kind == PTX_STATEMENT_TARGETS)
        ptx_visit_names(statement->targets.items, statement->targets.count, follow_renaming, NULL);
    else if (statement->kind == PTX_STATEMENT_VARIABLE && statement->variable->initializer)
        ptx_visit_names(statement->variable->initializer, 1, follow_renaming, NULL);
    if (statement->kind != PTX_STATEMENT_FUNCTION)
        return;
    for (struct ptx_statement **link = &statement->function->body; *link;) {
        revise(*link);
        if (is_location(*link))
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
}

static void choose(struct linker *linker, size_t input, struct ptx_statement *statement)
{
    (void)input;
    revise(statement);
    struct symbol *symbol = symbol_named(linker, *name_of(statement));
    if (!symbol->chosen || strength_of(statement) > strength_of(symbol->chosen))
        symbol->chosen = statement;
    else if (strength_of(statement) == STRONG)
        linker->status =
            error_set(linker->error, -EEXIST, "Multiple definition of '%s'", *name_of(statement));
}

/* Dynamic shared memory, and the functions that the driver itself provides. */
static bool needs_no_definition(const struct ptx_statement *statement)
{
    static const char *const provided[] = {"vprintf", "malloc", "free", "__assertfail"};
    if (statement->kind == PTX_STATEMENT_VARIABLE)
        return statement->variable->space == PTX_SPACE_SHARED;
    for (size_t i = 0; i < COUNT_OF(provided); i++)
        if (strcmp(statement->function->name, provided[i]) == 0)
            return true;
    return false;
}

static void check_use(void *context, const struct ptx_operand *name)
{
    struct linker *linker = context;
    bool is_global = name->binding == PTX_BINDING_FUNCTION ||
                     (name->binding == PTX_BINDING_VARIABLE && !name->variable->function);
    const struct ptx_statement *chosen =
        is_global ? symbol_named(linker, name->name)->chosen : NULL;
    if (chosen && strength_of(chosen) == DECLARED && !needs_no_definition(chosen))
        linker->status =
            error_set(linker->error, -ENOENT, "Undefined reference to '%s'", name->name);
}

static struct ptx_statement *append(struct linker *linker, const struct ptx_statement *statement)
{
    struct ptx_statement *copy = own(linker, must_copy(statement, sizeof *statement));
    copy->next = NULL;
    *linker->tail = copy;
    linker->tail = &copy->next;
    return copy;
}

static bool is_chosen_function(struct linker *linker, const struct ptx_statement *statement)
{
    return statement->kind == PTX_STATEMENT_FUNCTION &&
           symbol_named(linker, *name_of(statement))->chosen == statement;
}

static void place_prototype(struct linker *linker, size_t input, struct ptx_statement *statement)
{
    (void)input;
    if (!is_chosen_function(linker, statement) || statement->function->is_kernel)
        return;
    struct ptx_function *prototype = own(linker, must_copy(statement->function, sizeof *prototype));
    prototype->has_body = false;
    prototype->body = NULL;
    append(linker, statement)->function = prototype;
}

static void place_mentioned(void *context, const struct ptx_operand *name);

/* After the variables that its first value mentions. */
static void place_named_variable(struct linker *linker, const char *name)
{
    struct symbol *symbol = symbol_named(linker, name);
    if (symbol->is_placed || !symbol->chosen || symbol->chosen->kind != PTX_STATEMENT_VARIABLE)
        return;
    symbol->is_placed = true;
    if (symbol->chosen->variable->initializer)
        ptx_visit_names(symbol->chosen->variable->initializer, 1, place_mentioned, linker);
    if (strength_of(symbol->chosen) != DECLARED || needs_no_definition(symbol->chosen))
        append(linker, symbol->chosen);
}

static void place_mentioned(void *context, const struct ptx_operand *name)
{
    check_use(context, name);
    place_named_variable(context, name->name);
}

static void place_variable(struct linker *linker, size_t input, struct ptx_statement *statement)
{
    (void)input;
    place_named_variable(linker, *name_of(statement));
}

static void place_body(struct linker *linker, size_t input, struct ptx_statement *statement)
{
    (void)input;
    if (!is_chosen_function(linker, statement) || !statement->function->has_body)
        return;
    for (const struct ptx_statement *each = statement->function->body; each; each = each->next)
        if (each->kind == PTX_STATEMENT_INSTRUCTION)
            ptx_visit_names(each->instruction.operands, each->instruction.operand_count, check_use,
                            linker);
    append(linker, statement);
}

typedef void pass(struct linker *linker, size_t input, struct ptx_statement *statement);

static pass *const passes[] = {note_user,       rename_private, choose,
                               place_prototype, place_variable, place_body};

static void run_pass(struct linker *linker, pass *visit)
{
    for (size_t i = 0; i < linker->input_count; i++)
        for (struct ptx_statement *each = linker->inputs[i]->statements; each; each = each->next)
            if (each->kind != PTX_STATEMENT_DIRECTIVE)
                visit(linker, i, each);
}

static void take_newest_header(struct ptx_module *output, const struct ptx_module *input)
{
    if (input->version_major * 10 + input->version_minor >
        output->version_major * 10 + output->version_minor) {
        output->version_major = input->version_major;
        output->version_minor = input->version_minor;
    }
    if (!output->target || input->architecture > output->architecture) {
        output->architecture = input->architecture;
        output->target = input->target;
    }
    output->address_size = input->address_size;
}

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t payload_bytes;
    uint32_t compressed_bytes, options;
    uint16_t minor_version, major_version;
    uint32_t architecture, name, name_bytes;
    uint64_t flags, unused, unpacked_bytes;
};

enum {
    ENTRY_KIND_PTX = 1,
    ENTRY_VERSION = 0x101,
    ENTRY_FLAGS_64_BIT_LINUX = 0x11
};

static void write_fatbin(const struct ptx_module *module, struct buffer *fatbin)
{
    struct buffer text = {0};
    must(ptx_print(module, &text));
    struct fatbin_entry entry = {.kind = ENTRY_KIND_PTX,
                                 .version = ENTRY_VERSION,
                                 .header_bytes = sizeof entry,
                                 .payload_bytes = round_up(text.length + 1, 8),
                                 .minor_version = (uint16_t)module->version_minor,
                                 .major_version = (uint16_t)module->version_major,
                                 .architecture = module->architecture,
                                 .flags = ENTRY_FLAGS_64_BIT_LINUX};
    struct fatbin_header header = {FATBIN_MAGIC, 1, sizeof header,
                                   sizeof entry + entry.payload_bytes};
    buffer_append(fatbin, &header, sizeof header);
    buffer_append(fatbin, &entry, sizeof entry);
    buffer_append(fatbin, text.bytes, text.length);
    must(buffer_append(fatbin, &(uint64_t){0}, entry.payload_bytes - text.length));
    buffer_release(&text);
}

int link_modules(struct ptx_module *const *inputs, size_t count, struct buffer *fatbin,
                 struct error *error)
{
    struct linker linker = {
        .inputs = inputs, .input_count = count, .output.target_options = "", .error = error};
    linker.tail = &linker.output.statements;
    for (size_t i = 0; i < count; i++)
        take_newest_header(&linker.output, inputs[i]);
    for (size_t i = 0; i < COUNT_OF(passes) && linker.status == 0; i++)
        run_pass(&linker, passes[i]);
    if (linker.status == 0)
        write_fatbin(&linker.output, fatbin);

    for (size_t i = 0; i < linker.owned.count; i++)
        free(linker.owned.items[i]);
    free(linker.owned.items);
    map_release(&linker.symbols, free);
    return linker.status;
}
