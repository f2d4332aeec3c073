/* Runs twins on the software GPU, and compares their marks with the pages that were really written.
 */
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "tests/unit/ptxrewrite/generator.h"
#include "tests/unit/ptxrewrite/run_twins.h"
#include "tests/unit/ptxrewrite/support.h"

SUITE(execution);

enum {
    KERNELS_PER_MODULE = 100,
    QUICK_KERNELS = 200,
    ASSEMBLED_KERNELS = 10,
};

/* Prints each kernel's name and how many pages it wrote. `edit` is for sed, and applies to the
 * original and to the twins once they are made. */
static struct outcome run_twins(const char *module, const char *edit)
{
    run(format("pkft-ptx twin --arch 80 --cards %#llx --card-bits %d <%s >answer && "
               "sed '1,/^ptx\t/d; %s' answer >twins.ptx && sed '%s' %s >original.ptx",
               RUN_CARDS_ADDRESS, RUN_CARD_BITS, module, edit, edit, module));
    return shell("rm -f trace && pkft-sim --quiet --trace trace --snapshot-at " RUN_FENCE " -- "
                 "\"$BUILT\"/run_twins original.ptx answer twins.ptx");
}

Test(execution, twins_mark_exactly_the_pages_that_awkward_stores_write)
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
                    "guards: a page is written and not marked");
    ASSERT_CONTAINS(run_twins(module, "s/@.* \\(st.global.u8 .%pkft\\)/\\1/").err,
                    "guards: a page is marked and not written");
}

Test(execution, twins_read_and_write_the_variables_of_the_original)
{
    const char *module = "\"$DATA\"/variables.ptx";
    struct outcome outcome = run_twins(module, "");
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_str_eq(outcome.out, "globals 6\nconstants 4\n");
    ASSERT_CONTAINS(run_twins(module, "s/variable4+16/variable4/").err,
                    "constants: the twin computes something else");
}

/* The software GPU lacks these instructions, so in both kernels an unmarked loop takes the place of
 * each, and writes `lines` runs of bytes that start `pitch` apart. */
static const char *run_with_stand_in(const char *instruction, int start, int lines, int pitch,
                                     int bytes)
{
    write_text("k.ptx", format(HEADER ".entry k(.param .u64 pages) {\n"
                                      ".reg .b64 a; .reg .b32 v, n; .reg .pred yes;\n"
                                      "ld.param.u64 a, [pages]; add.u64 a, a, %d;\n"
                                      "mov.u32 n, 6144; setp.ne.u32 yes, n, 0;\n%s\nret;\n}\n",
                               start, instruction));
    const char *loop = format("{ .reg .b64 i, j, w; .reg .pred p; mov.u64 i, 0; next: "
                              "setp.ge.u64 p, i, %1$d; @p bra done; div.u64 j, i, %2$d; "
                              "mad.lo.u64 w, j, %3$d, a; rem.u64 j, i, %2$d; add.u64 w, w, j; "
                              "st.global.u8 [w+16], 1; add.u64 i, i, 1; bra next; done: }",
                              lines * bytes, bytes, pitch);
    struct outcome outcome = run_twins("k.ptx", format("s/.*\\(wmma\\|cp\\)\\..*/%s/", loop));
    cr_assert_eq(outcome.status, 0, "%s: %s", instruction, outcome.err);
    return outcome.out;
}

#define TILE(form, stride) "wmma.store.d.sync.aligned." form " [a+16], {v}" stride ";"
#define BULK(size) "cp.async.bulk.global.shared::cta.bulk_group [a+16], [v], " size ";"

Test(execution, twins_mark_exactly_the_pages_of_a_tile_or_a_range)
{
    static const struct {
        const char *instruction;
        int start, lines, pitch, bytes; /* the address is 16 bytes after `start` */
        int pages;
    } cases[] = {
        {TILE("row.m16n16k16.f32", ""), 3056, 16, 64, 64, 1},
        {TILE("row.m16n16k16.f32", ""), 3088, 16, 64, 64, 2},
        {TILE("row.m8n32k16.global.f16", ", n"), 4048, 8, 12288, 64, 16},
        {TILE("col.m8n32k16.f32", ", n"), 4048, 32, 24576, 32, 32},
        {TILE("col.m32n8k16.s32", ", 2048"), 3984, 8, 8192, 128, 16},
        {TILE("row.m8n8k4.f64", ", 1024"), 4048, 8, 8192, 64, 16},
        {"@!yes " TILE("row.m16n16k8.f32", ""), 0, 0, 1, 1, 0},
        {BULK("4080"), 0, 1, 0, 4080, 1},
        {BULK("4096"), 0, 1, 0, 4096, 2},
        {"@yes " BULK("n"), 4048, 1, 0, 6144, 3},
        {"@!yes " BULK("n"), 0, 0, 1, 1, 0},
        {BULK("0"), 0, 0, 1, 1, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(run_with_stand_in(cases[i].instruction, cases[i].start, cases[i].lines,
                                           cases[i].pitch, cases[i].bytes),
                         format("k %d\n", cases[i].pages), "%s", cases[i].instruction);
}

static unsigned number_from(const char *variable, unsigned otherwise)
{
    const char *text = getenv(variable);
    return text ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

static void write_random_module(int first_number, int kernel_count)
{
    struct buffer module = {0};
    buffer_printf(&module, HEADER);
    generate_module(&module, first_number, kernel_count);
    write_file("random.ptx", module.bytes, module.length);
    buffer_release(&module);
}

Test(execution, twins_mark_exactly_the_pages_that_random_kernels_write, .timeout = 3600)
{
    unsigned seed = number_from("TEST_SEED", (unsigned)clock_wall_ns());
    unsigned kernels = number_from("TEST_KERNELS", QUICK_KERNELS), checked = 0;
    unsigned long pages = 0;
    srandom(seed);
    while (checked < kernels) {
        int count = (int)min_u64(KERNELS_PER_MODULE, kernels - checked);
        write_random_module((int)checked, count);
        struct outcome outcome = run_twins("random.ptx", "");
        cr_assert_eq(outcome.status, 0, "TEST_SEED=%u: %s", seed, outcome.err);
        for (const char *next = outcome.out; (next = strchr(next, ' ')); count--, checked++)
            pages += strtoul(++next, NULL, 10);
        cr_assert_eq(count, 0);
    }
    fprintf(stderr, "TEST_SEED=%u: %u random kernels wrote %lu pages (simulated)\n", seed, checked,
            pages);

    /* The test is worth something only if such kernels are real PTX. */
    write_random_module(0, ASSEMBLED_KERNELS);
    run("ptxas -arch=sm_80 random.ptx && "
        "pkft-ptx twin --arch 80 <random.ptx | sed '1,/^ptx\t/d' >twins.ptx && "
        "ptxas -arch=sm_80 twins.ptx");
}
