/* The tree that the parser builds, and what it says of text that is not PTX. */
#include <errno.h>
#include <stdlib.h>

#include "ptxrewrite/printer.h"
#include "tests/unit/ptxrewrite/support.h"

SUITE(parser);

static struct ptx_function *kernel_with(const char *body)
{
    return ptx_find_function(parse(format(HEADER ".entry k() {\n%s\n}", body)), "k");
}

static const struct ptx_instruction *instruction_of(const struct ptx_function *function, int nth)
{
    const struct ptx_statement *statement = function->body;
    while (statement->kind != PTX_STATEMENT_INSTRUCTION || nth-- > 0)
        statement = statement->next;
    return &statement->instruction;
}

static const char *refusal(const char *text)
{
    struct ptx_module *module;
    struct error error;
    cr_assert_eq(ptx_parse(text, strlen(text), &module, &error), -EBADMSG, "accepted: %.200s",
                 text);
    cr_assert_null(module);
    return format("%s", error.text);
}

static const char *repeated(const char *piece, int times)
{
    const char *text = "";
    for (; times > 0; times /= 2, piece = format("%s%s", piece, piece))
        text = times % 2 ? format("%s%s", text, piece) : text;
    return text;
}

Test(parser, an_instruction_is_split_into_its_parts)
{
    const struct ptx_instruction *store = instruction_of(
        kernel_with(".reg .pred p; .reg .b64 %rd<9>;\n"
                    "@!p st.global.L2::cache_hint.v2.f32 [%rd7+-8], {0f3F800000, %tid.x}, -3;"),
        0);
    cr_assert_str_eq(store->opcode, "st");
    cr_assert_eq(store->modifier_count, 4);
    cr_assert_str_eq(store->modifiers[1], "L2::cache_hint");
    cr_assert(store->guard->negated && store->guard->variable->type == PTX_TYPE_PRED);
    cr_assert_eq(store->operand_count, 3);

    const struct ptx_operand *base = store->operands[0].items, *values = store->operands[1].items;
    cr_assert_eq(store->operands[0].kind, PTX_OPERAND_ADDRESS);
    cr_assert(base->index == 7 && base->value == -8 && ptx_register_number(base) == 8);
    cr_assert(values[0].kind == PTX_OPERAND_F32 && values[0].value == 0x3F800000);
    cr_assert_eq(values[1].binding, PTX_BINDING_NONE);
    cr_assert_str_eq(values[1].component, "x");
    cr_assert_eq(store->operands[2].value, -3);
}

Test(parser, a_name_means_its_innermost_declaration_so_far)
{
    const struct ptx_function *kernel = kernel_with(
        ".reg .b32 r<8>;\n"
        "{ use r3; .reg .b32 r3; use r3; { .reg .b32 r<4>; use r3; use r5; } use r3; }\n"
        "use r3;");
    static const uint32_t numbers[] = {3, 8, 12, 5, 8, 3};
    for (int i = 0; i < (int)COUNT_OF(numbers); i++)
        cr_assert_eq(ptx_register_number(instruction_of(kernel, i)->operands), numbers[i], "%d", i);
    cr_assert_eq(kernel->register_count, 13);
}

Test(parser, a_branch_finds_the_label_of_its_own_scope_even_ahead)
{
    const struct ptx_function *kernel = kernel_with("L: { bra L; bra M; L: } bra L; M:");
    cr_assert_eq(instruction_of(kernel, 0)->operands->label->label.number, 1);
    cr_assert_eq(instruction_of(kernel, 1)->operands->label->label.number, 2);
    cr_assert_eq(instruction_of(kernel, 2)->operands->label->label.number, 0);
}

Test(parser, a_call_finds_the_definition_behind_a_declaration)
{
    struct ptx_module *module = parse(HEADER ".func f(.reg .b32 a);\n"
                                             ".entry k() { call f, (1); }\n"
                                             ".func f(.reg .b32 a) { ret; }\n"
                                             ".func f(.reg .b32 a);");
    struct ptx_call call = ptx_call_operands(instruction_of(ptx_find_function(module, "k"), 0));
    cr_assert(call.callee->function->has_body);
    cr_assert_eq(call.callee->function->line, 6);
    cr_assert(!call.results && !call.prototype && call.arguments->count == 1);
}

Test(parser, a_variable_knows_its_size_and_alignment)
{
    const struct ptx_statement *item =
        parse(HEADER ".global .v2 .f32 a[3][5]; .const .align 64 .u16 b[] = {1, 2, 3};"
                     ".extern .shared .b8 c[];")
            ->statements;
    static const uint64_t expected[][2] = {{120, 8}, {6, 64}, {0, 1}};
    for (size_t i = 0; i < COUNT_OF(expected); i++, item = item->next) {
        cr_assert_eq(ptx_variable_bytes(item->variable), expected[i][0]);
        cr_assert_eq(ptx_variable_alignment(item->variable), expected[i][1]);
    }
}

Test(parser, an_error_names_its_line_its_column_and_the_cause)
{
    static const char *const cases[][2] = {
        {"", "line 1, column 1: expected `.version`, with which PTX starts, but the text ends"},
        {".version 8\n", "line 1, column 10: expected a version such as 8.0, not `8`"},
        {".version 8.0\n.target x86", "line 2, column 9: expected a target such as sm_80"},
        {HEADER ".entry k() {\n  ret\n}", "line 6, column 1: expected an operand, not `}`"},
        {HEADER ".entry k() { ret;", "expected a statement or `}`, but the text ends"},
        {HEADER "/* a\nb */ /* c", "line 5, column 6: this comment never ends"},
        {HEADER ".pragma \"a;", "line 4, column 9: this string never ends"},
        {HEADER "\x80", "line 4, column 1: this character has no place in PTX"},
        {HEADER ".global .u32 a = 09;", "malformed number"},
        {HEADER ".global .f32 a = 0f123;", "0f needs 8 hexadecimal digits"},
        {HEADER ".global .u64 a = 18446744073709551616;", "does not fit in 64 bits"},
        {HEADER ".global .u32 a = 1 / 0;", "divided by zero"},
        {HEADER ".global .u32 a[-1];", "length is negative"},
        {HEADER ".global .u64 a[1 << 62][4];", "the array `a` is too large"},
        {HEADER ".global .align 3 .u32 a;", "power of two"},
        {HEADER ".global a;", "expected a type, not `a`"},
        {HEADER ".reg .b32 a;", "outside any function"},
        {HEADER ".entry k() { a: a: }", "the label `a` is declared twice"},
        {HEADER ".func f() {} .func f() {}", "the function `f` is defined twice"},
        {HEADER ".entry k() { st []; }", "expected an address"},
        {HEADER ".entry k() { .reg .b32 a<16777216>, b; }", "more than 16777216 registers"},
        {HEADER ".entry k(.param .b8 a[1048577]) {}", "parameters take more than 1048576 bytes"},
        {HEADER ".section .debug_str { .b8 1", "expected `}`, but the text ends"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_CONTAINS(refusal(cases[i][0]), cases[i][1]);
}

Test(parser, deep_nesting_is_refused_before_the_stack_runs_out)
{
    static const char *const cases[][2] = {
        {".entry k() ", "{"},          {".entry k() { st ", "["},   {".entry k() { st ", "{"},
        {".entry k() { st ", "a["},    {".global .u32 a = ", "("},  {".global .u32 a = ", "-"},
        {".global .u32 a = ", "{"},    {".global .u32 a = ", "1?"}, {".global .u32 a = ", "1?1:"},
        {".global .u8 a = ", "0xFF("}, {".global .u32 a = ", "b="},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_CONTAINS(refusal(format(HEADER "%s%s", cases[i][0], repeated(cases[i][1], 200000))),
                        "more than 256 deep");
    ASSERT_CONTAINS(refusal(format(HEADER ".entry k() { st%s; }", repeated(".a", 33))),
                    "more than 32 modifiers");
}

Test(parser, text_beyond_the_limit_is_refused_without_being_read)
{
    struct ptx_module *module;
    struct error error;
    cr_assert_eq(ptx_parse(HEADER, PTX_MAX_TEXT_BYTES + 1, &module, &error), -EBADMSG);
    ASSERT_CONTAINS(error.text, "longer than 1073741824 bytes");
}

/* Otherwise a lenient parse would read the rest of the text once for each such statement. */
Test(parser, an_unclosed_bracket_is_refused_where_its_statement_ends)
{
    ASSERT_CONTAINS(refusal(HEADER ".entry k() { .attribute(;\nret; }"),
                    "line 4, column 25: expected `)`, not `;`");
}

Test(parser, text_ends_at_its_length_or_at_a_nul)
{
    static const char text[] = HEADER "\0 junk";
    struct ptx_module *module;
    cr_assert_eq(ptx_parse(text, sizeof text, &module, NULL), 0);
    ptx_module_release(module);
    cr_assert_eq(ptx_parse(HEADER "junk", strlen(HEADER), &module, NULL), 0);
    ptx_module_release(module);
}

/* Whatever still parses must print as text that parses to the same print. */
static bool survives(const char *text, size_t length)
{
    struct ptx_module *module, *again;
    struct buffer first = {0}, second = {0};
    struct error error;
    int status = ptx_parse(text, length, &module, &error);
    if (status != 0) {
        cr_assert(status == -EBADMSG && strncmp(error.text, "line ", 5) == 0);
        return false;
    }
    cr_assert_eq(ptx_print(module, &first), 0);
    cr_assert_eq(ptx_parse(first.bytes, first.length, &again, &error), 0, "%s in\n%s", error.text,
                 first.bytes);
    cr_assert_eq(ptx_print(again, &second), 0);
    cr_assert_str_eq(first.bytes, second.bytes);
    ptx_module_release(module);
    ptx_module_release(again);
    buffer_release(&first);
    buffer_release(&second);
    return true;
}

Test(parser, every_cut_and_every_changed_character_is_parsed_or_refused)
{
    static const char replacements[] = "{}[]();,.:|!-+<>%\"0x_ \n";
    struct buffer text = read_file(format("%s/syntax.ptx", getenv("DATA")));
    size_t accepted = 0;
    for (size_t i = 0; i < text.length; i++) {
        survives(text.bytes, i);
        char original = text.bytes[i];
        text.bytes[i] = replacements[i % (sizeof replacements - 1)];
        accepted += survives(text.bytes, text.length);
        text.bytes[i] = original;
    }
    cr_assert(accepted > 0 && accepted < text.length);
}
