/* Pins the values that logs store. The expected ones were worked from the definition in
 * fingerprint.h with Python's unbounded integers. */
#include <criterion/criterion.h>

#include "common/checksum.h"
#include "common/fingerprint.h"

static struct fingerprint_key key;
static unsigned char page[PAGE_BYTES];

static void fill_key_and_page(void)
{
    for (uint32_t half = 0; half < 2; half++)
        for (uint32_t i = 0; i < PAGE_BYTES / 4; i++)
            key.words[half][i] = 0x9e3779b9U * (i + 1) + 0x7f4a7c15U * half;
    for (unsigned i = 0; i < PAGE_BYTES; i++)
        page[i] = (unsigned char)(i * 7 + 3);
}

TestSuite(fingerprint, .init = fill_key_and_page, .timeout = 30);

Test(fingerprint, of_a_patterned_page)
{
    struct fingerprint print = fingerprint_page(&key, page);
    cr_expect_eq(print.half[0], 0xf694ce0db1469200);
    cr_expect_eq(print.half[1], 0x6ba5ef8bf4acb200);
}

Test(fingerprint, of_a_zero_page_with_or_without_its_bytes)
{
    static const char zeros[PAGE_BYTES];
    const void *forms[] = {zeros, NULL};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct fingerprint print = fingerprint_page(&key, forms[i]);
        cr_expect_eq(print.half[0], 0x47b121f815298a00);
        cr_expect_eq(print.half[1], 0xa19ccdfd60755600);
    }
}

Test(fingerprint, every_byte_changes_both_halves)
{
    struct fingerprint before = fingerprint_page(&key, page);
    unsigned unnoticed = 0;
    for (unsigned i = 0; i < PAGE_BYTES; i++) {
        page[i] ^= 0x80;
        struct fingerprint after = fingerprint_page(&key, page);
        page[i] ^= 0x80;
        unnoticed += after.half[0] == before.half[0] || after.half[1] == before.half[1];
    }
    cr_expect_eq(unnoticed, 0);
}

Test(fingerprint, the_mixer_gives_splitmix64s_first_outputs)
{
    cr_expect_eq(digest_mix(0x9e3779b97f4a7c15), 0xe220a8397b1dcdaf);
    cr_expect_eq(digest_mix(0x9e3779b97f4a7c15 * 2), 0x6e789e6aa1b965f4);
}

Test(fingerprint, a_digest_binds_pages_to_their_places)
{
    struct digest right = {0}, swapped = {0};
    digest_add(&right, UINT64_C(1) << 40, 9, fingerprint_page(&key, NULL));
    digest_add(&right, 5, 0, fingerprint_page(&key, page));
    cr_expect_eq(right.half[0], 0x812d0deaa2421915);
    cr_expect_eq(right.half[1], 0xd33c28493ea2d7c2);

    digest_add(&swapped, UINT64_C(1) << 40, 9, fingerprint_page(&key, page));
    digest_add(&swapped, 5, 0, fingerprint_page(&key, NULL));
    cr_expect_neq(swapped.half[0], right.half[0]);
    cr_expect_neq(swapped.half[1], right.half[1]);
}

Test(fingerprint, the_checksum_is_seeded_xxh3)
{
    cr_expect_eq(checksum("", 0, 0), 0x2d06800538d394c2);
    cr_expect_neq(checksum("", 0, 1), checksum("", 0, 0));
}
