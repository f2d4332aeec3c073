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

/* Prints each kernel's name and how many pages it wrote. */
static struct outcome run_twins(const char *module, const char *edit)
{
    run(format("pkft-ptx twin --arch 80 --cards %#llx --card-bits %d <%s >answer && "
               "sed '1,/^ptx\t/d; %s' answer >twins.ptx",
               RUN_CARDS_ADDRESS, RUN_CARD_BITS, module, edit));
    return shell(format("rm -f trace && pkft-sim --quiet --trace trace --snapshot-at " RUN_FENCE
                        " -- "
                        "\"$BUILT\"/run_twins %s answer twins.ptx",
                        module));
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

Test(execution, twins_mark_exactly_the_pages_that_random_kernels_write, .timeout = 7200)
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
