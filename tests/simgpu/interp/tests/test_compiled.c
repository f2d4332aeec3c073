/* Runs kernels.cu as nvcc compiled it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/simgpu/interp/tests/rig.h"

static void load_kernel(struct rig *rig, const char *name)
{
    struct buffer path = {0}, text = {0};
    const char *build = getenv("TEST_BUILDDIR");
    buffer_printf(&path, "%s/tests/simgpu/interp/tests/kernels.ptx", build ? build : ".");
    cr_assert_eq(buffer_read_file(&text, path.bytes), 0, "cannot read %s", path.bytes);
    rig_load(rig, text.bytes);
    rig_select_kernel(rig, name);
    buffer_release(&path);
    buffer_release(&text);
}

static void run(struct rig *rig, unsigned threads)
{
    cr_assert_eq(rig_run(rig, threads), INTERP_DONE, "%s", rig->outcome.fault.text);
}

RIG_TEST(compiled, the_math_library_agrees_with_the_hosts)
{
    enum {
        SINGLES = 6
    };
    load_kernel(rig, "library");
    run(rig, 32);
    for (unsigned lane = 0; lane < 32; lane++) {
        double x = fmaf(0.37F, (float)lane, 0.01F);
        const double expected[] = {exp(x),           log(x),  sin(x * 0x1p40), pow(x, 2.5),
                                   tanh(x),          erf(x),  exp(x),          log(x),
                                   cos(x * 0x1p200), atan(x), fmod(1e9, x),    cbrt(x)};
        for (unsigned i = 0; i < COUNT_OF(expected); i++) {
            double found = rig->doubles[i * 32 + lane];
            /* Four units in the last place. */
            double tolerance = fabs(expected[i]) * (i < SINGLES ? 0x1p-21 : 0x1p-50);
            if (!(fabs(found - expected[i]) <= tolerance))
                cr_assert_fail("function %u of %a: %a, not %a", i, x, found, expected[i]);
        }
    }
}

RIG_TEST(compiled, recursion_and_virtual_calls_work)
{
    load_kernel(rig, "calls");
    run(rig, 40);
    uint64_t even = 0, odd = 1;
    for (uint64_t t = 0; t < 40; t++, even += odd, odd += even)
        cr_assert_eq(rig->longs[t], even + (t % 3 ? t * t : t * t / 2));
}

RIG_TEST(compiled, a_grid_sums_an_array)
{
    load_kernel(rig, "sum");
    for (uint32_t i = 0; i <= 10000; i++)
        rig->words[i] = i;
    rig->parameters[1] = 10000;
    rig->launch.grid_dim[0] = 3;
    run(rig, 128);
    cr_assert_eq(rig->words[0], 50005000);
}

RIG_TEST(compiled, printf_formats_for_each_thread)
{
    load_kernel(rig, "speak");
    memcpy(rig->bytes + 100, "hi", 3);
    rig->parameters[1] = RIG_DEVICE + 100;
    run(rig, 2);
    cr_assert_str_eq(rig->output.bytes, "0: hi  | 1.50| -7|10000000000|z|100%\n"
                                        "1: hi  | 1.50| -7|10000000000|z|100%\n");
    EXPECT_WORDS(rig, 2, 7);
    rig->parameters[1] = 8;
    cr_assert_eq(rig_run(rig, 1), INTERP_FAULT);
    cr_assert_eq(rig->outcome.fault_code, 700);
}

RIG_TEST(compiled, a_failed_assertion_is_printed_and_faults)
{
    load_kernel(rig, "insist");
    run(rig, 3);
    cr_assert_eq(rig_run(rig, 4), INTERP_FAULT);
    cr_assert_eq(rig->outcome.fault_code, 710);
    cr_assert(strstr(rig->errors.bytes, "kernels.cu:"));
    cr_assert(strstr(rig->errors.bytes, "void insist(): block: [0,0,0], thread: [3,0,0] "
                                        "Assertion `threadIdx.x != 3` failed.\n"));
}
