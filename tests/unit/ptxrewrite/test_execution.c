/* Runs twins on the software GPU, and compares their marks with the pages that really changed. */
#include <stdlib.h>

#include "common/clock.h"
#include "tests/unit/ptxrewrite/run_twins.h"
#include "tests/unit/ptxrewrite/support.h"

SUITE(execution);

enum {
    RANDOM_KERNELS = 150,
    STATEMENTS_PER_KERNEL = 40,
    NAMES = 3, /* of bases, and of guards */
    FARTHEST_PAGES = 3,
};

/* Prints each kernel's name and how many pages it changed. */
static struct outcome run_twins(const char *module, const char *edit)
{
    run(format("pkft-ptx twin --arch 80 --cards %#llx --card-bits %d <%s >answer && "
               "sed '1,/^ptx\t/d; %s' answer >twins.ptx",
               RUN_CARDS_ADDRESS, RUN_CARD_BITS, module, edit));
    return shell(format(
        "pkft-sim -- \"$BUILT\"/run_twins %s twins.ptx $(grep ^kernel answer | cut -f2)", module));
}

Test(execution, twins_mark_exactly_the_pages_that_awkward_stores_change)
{
    struct outcome outcome = run_twins("\"$DATA\"/stores.ptx", "");
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_str_eq(outcome.out, "spans 9\nmany_bases 10\nguards 33\nresults_overwrite_bases 4\n"
                                  "shadows 4\nways_out 5\nloop 9\ncallees 2\n");
}

Test(execution, a_missing_or_unguarded_mark_is_noticed)
{
    const char *module = "\"$DATA\"/stores.ptx";
    ASSERT_CONTAINS(run_twins(module, "/@.* st.global.u8 .%pkft/d").err,
                    "guards: page 0 changed and is not marked");
    ASSERT_CONTAINS(run_twins(module, "s/@.* \\(st.global.u8 .%pkft\\)/\\1/").err,
                    "guards: a page is marked and did not change");
}

static int below(int limit)
{
    return (int)(random() % limit);
}

/* Points a base near the end of some page; odd lanes get the next page but one. */
static void write_base(struct buffer *out, int base)
{
    int page = FARTHEST_PAGES + below(RUN_PAGES - 2 * FARTHEST_PAGES - 3);
    buffer_printf(out, "add.u64 a%d, origin, %d;\n", base, (page + 1) * PAGE_BYTES - 8 * below(3));
}

static void write_guard(struct buffer *out, int guard)
{
    buffer_printf(out, "setp.%s.u32 p%d, lane, %d;\n", below(2) ? "eq" : "ge", guard, below(3));
}

static void write_condition(struct buffer *out)
{
    buffer_printf(out, "@%sp%d ", below(2) ? "!" : "", below(NAMES));
}

/* Every write leaves the same value, so the order of lanes cannot matter. */
static void write_store(struct buffer *out)
{
    int base = below(NAMES);
    int offset = (below(2 * FARTHEST_PAGES - 1) - FARTHEST_PAGES + 1) * PAGE_BYTES;
    offset += 8 * (below(5) - 2);
    if (below(2))
        write_condition(out);
    if (below(8) == 0) {
        buffer_printf(out, "atom.or.b64 a%d, [a%d+%d], 1;\n", base, base, offset);
        write_base(out, base);
    } else {
        buffer_printf(out, "%s [a%d+%d], 1;\n", below(2) ? "st.global.u64" : "red.or.b64", base,
                      offset);
    }
}

static void write_statements(struct buffer *out, int count);

/* A scope that hides a base and a guard, and that some lanes may jump over. */
static void write_scope(struct buffer *out, int count)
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
    write_statements(out, count);
    buffer_printf(out, "%s}\n", jumps ? "over:\n" : "");
}

static void write_statements(struct buffer *out, int count)
{
    for (; count > 0; count--) {
        int choice = below(60);
        if (choice < 8) {
            write_base(out, below(NAMES));
        } else if (choice < 16) {
            write_guard(out, below(NAMES));
        } else if (choice < 20) {
            write_scope(out, count / 4);
        } else if (choice == 20) {
            write_condition(out);
            buffer_printf(out, "ret;\n");
        } else {
            write_store(out);
        }
    }
}

static void write_kernel(struct buffer *out, int number)
{
    buffer_printf(out,
                  ".entry k%d(.param .u64 pages) {\n"
                  ".reg .b64 origin, a<%d>; .reg .pred p<%d>; .reg .b32 lane, odd;\n"
                  "ld.param.u64 origin, [pages]; mov.u32 lane, %%tid.x; and.b32 odd, lane, 1;\n"
                  "mad.wide.u32 origin, odd, 8192, origin; st.global.u64 [origin], 1;\n",
                  number, NAMES, NAMES);
    for (int i = 0; i < NAMES; i++) {
        write_base(out, i);
        write_guard(out, i);
    }
    write_statements(out, STATEMENTS_PER_KERNEL);
    buffer_printf(out, "ret;\n}\n");
}

Test(execution, twins_mark_exactly_the_pages_that_random_kernels_change)
{
    const char *chosen = getenv("TEST_SEED");
    unsigned seed = (unsigned)(chosen ? strtoul(chosen, NULL, 10) : clock_wall_ns());
    srandom(seed);
    struct buffer module = {0};
    buffer_printf(&module, HEADER);
    for (int i = 0; i < RANDOM_KERNELS; i++)
        write_kernel(&module, i);
    write_file("random.ptx", module.bytes, module.length);
    buffer_release(&module);

    struct outcome outcome = run_twins("random.ptx", "");
    cr_assert_eq(outcome.status, 0, "TEST_SEED=%u: %s", seed, outcome.err);
    ASSERT_CONTAINS(outcome.out, format("\nk%d ", RANDOM_KERNELS - 1));
}
