/* The kernels mix what the card and variable passes must survive: stores of every width near the
 * ends of pages, guards, results that overwrite bases, hidden names, jumps, loops and calls. */
#include "tests/unit/ptxrewrite/generator.h"

#include <stdlib.h>

#include "common/util.h"
#include "tests/unit/ptxrewrite/run_twins.h"

enum {
    STATEMENTS_PER_KERNEL = 40,
    NAMES = 3,          /* of bases, and of guards */
    FARTHEST_PAGES = 3, /* that an offset reaches */
    VARIABLE_PAGES = 16,
    WIDEST_BYTES = 16,
};

static const char *const variables[] = {"left", "right"};

static int below(int limit)
{
    return (int)(random() % limit);
}

#define ONE_OF(array) ((array)[below(COUNT_OF(array))])

/* Near the end of a page, with room on both sides for any offset and any lane. */
static int some_place(int pages)
{
    int page = FARTHEST_PAGES + below(pages - 2 * FARTHEST_PAGES - 3);
    return (page + 1) * PAGE_BYTES - WIDEST_BYTES * below(3);
}

/* Odd lanes get the next page but one, unless the base is a variable's plain address. */
static void write_base(struct buffer *out, int base)
{
    const char *variable = ONE_OF(variables);
    int place = some_place(VARIABLE_PAGES);
    switch (below(12)) {
    case 0:
        buffer_printf(out, "mov.u64 a%d, %s+%d;\n", base, variable, place);
        break;
    case 1:
        buffer_printf(out, "cvta.global.u64 a%1$d, %2$s+%3$d; add.u64 a%1$d, a%1$d, spread;\n",
                      base, variable, place);
        break;
    case 2:
        buffer_printf(out, "ld.%2$s.u64 a%1$d, [%2$s_pointer]; add.u64 a%1$d, a%1$d, %3$d;\n", base,
                      below(2) ? "const" : "global", place);
        break;
    default:
        buffer_printf(out, "add.u64 a%d, origin, %d;\n", base, some_place(RUN_PAGES));
    }
}

static void write_guard(struct buffer *out, int guard)
{
    buffer_printf(out, "setp.%s.u32 p%d, lane, %d;\n", below(2) ? "eq" : "ge", guard, below(3));
}

static void write_condition(struct buffer *out)
{
    buffer_printf(out, "@%sp%d ", below(2) ? "!" : "", below(NAMES));
}

/* Any other constant than the right one would show in the results. */
static void write_constant_load(struct buffer *out)
{
    static const char *const loads[] = {
        "ld.const.u64 one, [numbers+8];",
        "ld.const.v2.u64 {_, one}, [numbers];",
        "ld.const.u64 one, [__cudart_numbers+16];",
        "mov.u64 constant, numbers+16; ld.const.u64 one, [constant+-8];",
        "cvta.const.u64 anywhere, numbers; ld.u64 one, [anywhere+8];",
    };
    buffer_printf(out, "%s\n", ONE_OF(loads));
}

static void write_store(struct buffer *out)
{
    static const char *const forms[][3] = {
        {"st", ".u64", "one"},
        {"st", ".u8", "1"},
        {"st.volatile", ".u32", "1"},
        {"st", ".v2.u64", "{one, one}"},
        {"st", ".v4.u32", "{1, 0, 1, 0}"},
        {"red", ".or.b64", "one"},
        {"red", ".and.b64", "one"}, /* writes, and changes nothing */
        {"atom", ".max.u64", "one"},
        {"atom", ".exch.b64", "one"},
    };
    const char *const *form = ONE_OF(forms);
    int base = below(NAMES);
    int offset = (below(2 * FARTHEST_PAGES - 1) - FARTHEST_PAGES + 1) * PAGE_BYTES;
    offset += WIDEST_BYTES * (below(5) - 2);
    bool has_result = form[0][0] == 'a';
    if (below(2))
        write_condition(out);
    buffer_printf(out, "%s%s%s ", form[0], below(2) ? ".global" : "", form[1]);
    if (has_result)
        buffer_printf(out, "a%d, ", base);
    if (below(8) == 0)
        buffer_printf(out, "[%s+%d], %s;\n", ONE_OF(variables), some_place(VARIABLE_PAGES),
                      form[2]);
    else
        buffer_printf(out, "[a%d+%d], %s;\n", base, offset, form[2]);
    if (has_result)
        write_base(out, base);
}

/* Each lane's pointer is to global memory, or else to shared or local memory. */
static void write_mixed_store(struct buffer *out)
{
    buffer_printf(out,
                  "cvta.%1$s.u64 anywhere, %1$s_word; selp.b64 anywhere, anywhere, a%2$d, p%3$d;\n"
                  "st.u64 [anywhere], one;\n",
                  below(2) ? "shared" : "local", below(NAMES), below(NAMES));
}

static void write_statements(struct buffer *out, int count, bool is_mixed);

/* A scope that hides a base and a guard, and that some lanes may jump over. */
static void write_scope(struct buffer *out, int count, bool is_mixed)
{
    int base = below(NAMES), guard = below(NAMES);
    bool jumps = below(2);
    buffer_printf(out, "{\n");
    if (jumps) {
        write_condition(out);
        buffer_printf(out, "bra over;\n");
    }
    buffer_printf(out, ".reg .b64 a%d; .reg .pred p%d;\n", base, guard);
    write_base(out, base);
    write_guard(out, guard);
    write_statements(out, count, is_mixed);
    buffer_printf(out, "%s}\n", jumps ? "over:\n" : "");
}

static void write_loop(struct buffer *out, int count, bool is_mixed)
{
    buffer_printf(out, "{ .reg .b32 turns; .reg .pred more; and.b32 turns, lane, 2;\nagain:\n");
    write_statements(out, count, is_mixed);
    buffer_printf(out, "sub.s32 turns, turns, 1; setp.gt.s32 more, turns, 0; @more bra again; }\n");
}

static void write_statements(struct buffer *out, int count, bool is_mixed)
{
    for (; count > 0; count--) {
        int choice = below(70);
        if (choice < 8) {
            write_base(out, below(NAMES));
        } else if (choice < 16) {
            write_guard(out, below(NAMES));
        } else if (choice < 20) {
            write_scope(out, count / 4, is_mixed);
        } else if (choice < 21) {
            write_loop(out, count / 4, is_mixed);
        } else if (choice < 22) {
            write_condition(out);
            buffer_printf(out, "ret;\n");
        } else if (choice < 24) {
            write_condition(out);
            buffer_printf(out, "call put, (a%d);\n", below(NAMES));
        } else if (choice < 27) {
            write_constant_load(out);
        } else if (choice < 32 && is_mixed) {
            write_mixed_store(out);
        } else {
            write_store(out);
        }
    }
}

static void write_kernel(struct buffer *out, int number)
{
    bool is_mixed = below(4) == 0;
    buffer_printf(out,
                  ".entry %s%d(.param .u64 pages) {\n"
                  ".reg .b64 origin, spread, one, constant, anywhere, a<%d>; .reg .pred p<%d>;\n"
                  ".reg .b32 lane, odd; .shared .u64 shared_word; .local .u64 local_word;\n"
                  "mov.u32 lane, %%tid.x; and.b32 odd, lane, 1; mul.wide.u32 spread, odd, 8192;\n"
                  "ld.param.u64 origin, [pages]; add.u64 origin, origin, spread;\n"
                  "mov.u64 one, 1; st.global.u64 [origin], one;\n",
                  is_mixed ? RUN_MIXED_PREFIX : "k", number, NAMES, NAMES);
    for (int i = 0; i < NAMES; i++) {
        write_base(out, i);
        write_guard(out, i);
    }
    write_statements(out, STATEMENTS_PER_KERNEL, is_mixed);
    buffer_printf(out, "ret;\n}\n");
}

void generate_module(struct buffer *out, int first_number, int kernel_count)
{
    buffer_printf(out,
                  ".global .align 16 .b8 left[%1$d], right[%1$d];\n"
                  ".const .u64 const_pointer = generic(left);\n"
                  ".global .u64 global_pointer = generic(right);\n"
                  ".const .align 16 .u64 numbers[3] = {2, 1, 3}, __cudart_numbers[3] = {4, 5, 1};\n"
                  ".func put(.reg .b64 place) { .reg .b64 one; ld.const.u64 one, [numbers+8];\n"
                  "st.u64 [place+4096], one; st.global.u64 [right+%2$d], one; ret; }\n",
                  VARIABLE_PAGES * PAGE_BYTES, some_place(VARIABLE_PAGES));
    for (int i = 0; i < kernel_count; i++)
        write_kernel(out, first_number + i);
}
