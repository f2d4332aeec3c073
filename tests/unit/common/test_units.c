/* Quantities: the forms that people type, the ones that are refused, and what is printed. */
#include <criterion/criterion.h>
#include <errno.h>

#include "common/units.h"
#include "common/util.h"

TestSuite(units, .timeout = 30);

typedef int parser(const char *text, uint64_t *value);

static void accepts(parser *parse, const char *text, uint64_t wanted)
{
    uint64_t value = ~wanted;
    cr_expect_eq(parse(text, &value), 0, "\"%s\" was refused", text);
    cr_expect_eq(value, wanted, "\"%s\" gave %lu", text, value);
}

static void refuses(parser *parse, const char *text)
{
    uint64_t value = 77;
    cr_expect_eq(parse(text, &value), -EINVAL, "\"%s\" was accepted", text);
    cr_expect_eq(value, 77, "\"%s\" changed the value", text);
}

Test(units, sizes_are_powers_of_1024_however_they_are_spelt)
{
    accepts(parse_size, "4096", 4096);
    accepts(parse_size, "12 bytes", 12);
    accepts(parse_size, "64K", 65536);
    accepts(parse_size, ".5mib", 524288);
    accepts(parse_size, " 1.5 GiB \n", 1610612736);
    accepts(parse_size, "2gb", 2147483648);
    accepts(parse_size, "3T", 3298534883328);
}

Test(units, durations_need_their_unit)
{
    accepts(parse_duration, "7ns", 7);
    accepts(parse_duration, "250ms", 250000000);
    accepts(parse_duration, "1.5S", 1500000000);
    accepts(parse_duration, "2 s ", 2000000000);
    accepts(parse_duration, "10min", 600000000000);
    accepts(parse_duration, "2 hours", 7200000000000);
    refuses(parse_duration, "250");
    refuses(parse_duration, "10launches");
}

Test(units, shares_and_counts)
{
    accepts(parse_share, "2%", 20000);
    accepts(parse_share, "0.25 %", 2500);
    accepts(parse_launches, "10launches", 10);
    accepts(parse_launches, "1 Launch", 1);
    accepts(parse_count, "007", 7);
    refuses(parse_share, "2");
    refuses(parse_launches, "1.5launches");
    refuses(parse_count, "1K");
}

Test(units, what_is_no_quantity_is_refused)
{
    static const char *const texts[] = {"",    " ",   ".",    "K",   "-1",  "+1",    "1.2.3K",
                                        "1,5", "1e3", "0x10", "1 2", "1.5", "1 K B", "1KiBs"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        refuses(parse_size, texts[i]);
}

Test(units, values_end_at_64_bits)
{
    accepts(parse_count, "18446744073709551615", UINT64_MAX);
    refuses(parse_count, "18446744073709551616");
    refuses(parse_count, "340282366920938463463374607431768211457"); /* 2^128 + 1 */
    accepts(parse_size, "16777215T", UINT64_C(0xffffff0000000000));
    refuses(parse_size, "16777216T");
    refuses(parse_duration, "99999999999999999999h");
}

Test(units, output_takes_the_largest_unit_and_one_decimal)
{
    cr_expect_str_eq(format_size(0).text, "0 B");
    cr_expect_str_eq(format_size(1023).text, "1023 B");
    cr_expect_str_eq(format_size(1024).text, "1 KiB");
    cr_expect_str_eq(format_size(1572864).text, "1.5 MiB");
    cr_expect_str_eq(format_size(1331).text, "1.3 KiB"); /* 1.2998 */
    cr_expect_str_eq(format_size(UINT64_MAX).text, "16777216 TiB");
    cr_expect_str_eq(format_duration(250000000).text, "250 ms");
    cr_expect_str_eq(format_duration(90000000000).text, "1.5 min");
    cr_expect_str_eq(format_duration(UINT64_MAX).text, "5124095.6 h");
}

Test(units, rounding_keeps_exact_multiples)
{
    cr_expect_eq(round_up(0, 4096), 0);
    cr_expect_eq(round_up(4096, 4096), 4096);
    cr_expect_eq(round_up(4097, 4096), 8192);
    cr_expect_eq(round_down(8191, 4096), 4096);
    cr_expect_eq(divide_up(UINT64_MAX, 2), UINT64_C(1) << 63);
}

Test(units, other_tools_and_countries_spellings_are_read)
{
    accepts(parse_size, "512Mi", 536870912);
    accepts(parse_size, "1,5\u00a0GB", 1610612736);
    accepts(parse_duration, "1h30m", 5400000000000);
    accepts(parse_duration, "1 min 30 s\r", 90000000000);
    accepts(parse_duration, "2 days", 172800000000000);
    accepts(parse_duration, "250\u00b5s", 250000);
    accepts(parse_share, "0,25\u202f%", 2500);
    accepts(parse_launches, "10 kernels", 10);
}

Test(units, what_could_mean_two_things_is_refused)
{
    static const char *const texts[] = {"1,500ms", "1.000,5s", "1h30", "1s1s", "30s1m", "1 500ms"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        refuses(parse_duration, texts[i]);
    refuses(parse_size, "1G 1M");
    refuses(parse_count, "1,000");
}
