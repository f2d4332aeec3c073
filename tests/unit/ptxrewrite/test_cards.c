/* Where marks go, and how many there are. run_twins.c checks what they do. */
#include <errno.h>

#include "ptxrewrite/cards.h"
#include "tests/unit/ptxrewrite/support.h"

SUITE(cards);

static const char *marked(const char *body, struct card_table table)
{
    struct ptx_module *module =
        parse(format(HEADER ".global .u32 g[9]; .shared .u32 s; .func f();\n"
                            ".entry k() { .reg .b64 a, b; .reg .b32 v; .reg .pred p; %s }",
                     body));
    cr_assert_eq(cards_mark(module, &table), 0);
    return strstr(print(module), ".entry");
}

/* One letter a line: M a mark, S another store, c a copy, L a label, and x for the rest of the
 * original. Declarations and a mark's arithmetic are left out. */
static const char *shape(const char *body)
{
    const char *letters = "";
    const char *line = strstr(marked(body, (struct card_table){CARDS_DEFAULT_ADDRESS, 24}), "{\n");
    for (line += 2; *line != '}'; line = strchr(line, '\n') + 1) {
        const char *text = format("%.*s", (int)strcspn(line, "\n"), line);
        const char *letter = "x";
        if (strstr(text, "[%pkft_card0], 0"))
            letter = "M";
        else if (strstr(text, ".reg") || strstr(text, "%pkft_card"))
            letter = "";
        else if (strstr(text, "%pkft_"))
            letter = "c";
        else if (strstr(text, "st.") || strstr(text, "atom."))
            letter = "S";
        else if (strchr(text, ':'))
            letter = "L";
        letters = format("%s%s", letters, letter);
    }
    return letters;
}

Test(cards, a_mark_stores_zero_at_the_masked_page_number)
{
    ASSERT_CONTAINS(marked("@!p st.global.u32 [a+-8], v;", (struct card_table){0x7000100000, 20}),
                    "\t@!p st.global.u32 [a+-8], v;\n"
                    "\tadd.s64 %pkft_card0, a, -8;\n"
                    "\tshr.u64 %pkft_card0, %pkft_card0, 12;\n"
                    "\tand.b64 %pkft_card0, %pkft_card0, 1048575;\n"
                    "\tor.b64 %pkft_card0, %pkft_card0, 481037385728;\n"
                    "\t@!p st.global.u8 [%pkft_card0], 0;\n");
}

Test(cards, a_run_on_one_base_costs_two_marks_after_its_last_store)
{
    cr_assert_str_eq(
        shape("st.u32 [a+8], v; ld.u32 v, [b]; st.u32 [a], v; st.u32 [a+4096], v; ret;"),
        "SxSSMMx");
    cr_assert_str_eq(shape("st.u32 [a], v; st.u32 [a], v;"), "SSM");
}

Test(cards, stores_that_may_span_three_pages_are_split)
{
    cr_assert_str_eq(shape("st.u8 [a], v; st.u8 [a+9], v; st.u8 [a+4097], v;"), "SSSMMM");
    cr_assert_str_eq(shape("st.u8 [a+4097], v; st.u8 [a+9], v; st.u8 [a], v;"), "SSSMMM");
}

Test(cards, nothing_leaves_or_enters_a_run_before_its_marks)
{
    static const char *const ways[] = {
        "@p bra end;",     "brx.idx v, t;", "@p ret;",     "exit;",
        "trap;",           "call f;",       "bar.sync 0;", "membar.sys;",
        "barrier.sync 0;", "fence.sc.gpu;", "unheard_of;",
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        cr_assert_str_eq(shape(format("st.u32 [a], v; %s st.u32 [a], v; end:", ways[i])), "SMxSML",
                         "%s", ways[i]);
}

Test(cards, a_base_or_guard_is_copied_only_when_it_would_be_lost)
{
    cr_assert_str_eq(shape("@p st.u32 [a], v; mov.u64 b, a; ld.u32 v, [a];"), "SxxM");
    cr_assert_str_eq(shape("st.u32 [a], v; mov.u64 a, b; mov.u64 a, b; st.u32 [a], v;"), "ScxxSMM");
    cr_assert_str_eq(shape("@p st.u32 [a], v; shfl.sync.up.b32 v|p, v, 1, 0, -1;"), "ScxM");
    cr_assert_str_eq(shape("atom.exch.b64 a, [a], b;"), "cSM");
    cr_assert_str_eq(shape("st.u32 [a], v; { .reg .b32 t; }"), "SxxM");
    cr_assert_str_eq(shape("st.u32 [a], v; { .reg .b32 a; }"), "SxcxM");
}

Test(cards, a_global_symbol_is_marked_and_other_spaces_are_not)
{
    ASSERT_CONTAINS(marked("st.u32 [g+4], v;", (struct card_table){1 << 24, 24}),
                    "mov.u64 %pkft_base0, g;\n\tadd.s64 %pkft_card0, %pkft_base0, 4;");
    cr_assert_str_eq(shape("st.u32 [s], v; st.shared.u32 [v], v; st.local.u32 [a], v;"), "SSS");
}

Test(cards, marks_are_not_owed_across_a_long_computation)
{
    const char *body = "st.u32 [a], v;";
    for (int i = 0; i < 100; i++)
        body = format("%s add.u32 v, v, v;", body);
    cr_assert_eq(strcspn(shape(body), "M"), 65);
}

Test(cards, the_table_must_be_aligned_to_a_possible_size)
{
    cr_assert_eq(cards_check(&(struct card_table){UINT64_C(1) << 32, 32}, NULL), 0);
    static const struct card_table wrong[] = {{1 << 23, 24}, {0, 24}, {4096, 0}, {4096, 64}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_assert_eq(cards_check(&wrong[i], NULL), -EINVAL);
}
