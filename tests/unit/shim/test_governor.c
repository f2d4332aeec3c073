/* When cuts are wanted. */
#include <criterion/criterion.h>

#include "common/clock.h"
#include "shim/runtime/governor.h"

static struct settings settings = {
    .interval_ns = SECOND, .budget_millionths = 20000, .max_interval_ns = 600 * SECOND};
static struct governor governor;

static struct moment at(uint64_t milliseconds, uint64_t launches)
{
    return (struct moment){milliseconds * MILLISECOND, launches};
}

Test(governor, it_waits_for_a_synchronisation_but_not_for_ever)
{
    governor_start(&governor, &settings, at(0, 0));
    cr_assert_not(governor_wants_cut(&governor, AT_SYNC, at(999, 0)));
    cr_assert(governor_wants_cut(&governor, AT_SYNC, at(1000, 0)));
    cr_assert_not(governor_wants_cut(&governor, IN_BACKGROUND, at(1999, 0)));
    cr_assert(governor_wants_cut(&governor, IN_BACKGROUND, at(2000, 0)));
}

Test(governor, a_costly_cut_stretches_the_interval_to_the_budget)
{
    governor_start(&governor, &settings, at(0, 0));
    governor_note_epoch(&governor, at(0, 0), 100 * MILLISECOND);
    cr_assert_not(governor_wants_cut(&governor, AT_SYNC, at(4899, 0)));
    cr_assert(governor_wants_cut(&governor, AT_SYNC, at(4900, 0)));
}

Test(governor, the_longest_interval_beats_the_budget)
{
    governor_start(&governor, &settings, at(0, 0));
    governor_note_epoch(&governor, at(0, 0), 100 * SECOND);
    cr_assert_not(governor_wants_cut(&governor, IN_BACKGROUND, at(599999, 0)));
    cr_assert(governor_wants_cut(&governor, IN_BACKGROUND, at(600000, 0)));
}

Test(governor, a_skipped_cut_counts_against_the_budget)
{
    governor_start(&governor, &settings, at(0, 0));
    governor_note_skip(&governor, at(3000, 0), 2 * SECOND);
    cr_assert_not(governor_wants_cut(&governor, AT_SYNC, at(100999, 0)));
    cr_assert(governor_wants_cut(&governor, AT_SYNC, at(101000, 0)));
}

Test(governor, a_count_is_not_stretched_and_a_skipped_one_is_made_up)
{
    settings.interval_launches = 10;
    governor_start(&governor, &settings, at(0, 5));
    governor_note_epoch(&governor, at(0, 5), 100 * SECOND);
    cr_assert_not(governor_wants_cut(&governor, AFTER_LAUNCH, at(1, 14)));
    cr_assert_not(governor_wants_cut(&governor, AT_SYNC, at(5000, 14)));
    cr_assert(governor_wants_cut(&governor, AFTER_LAUNCH, at(1, 15)));
    governor_note_skip(&governor, at(1, 15), 2 * SECOND);
    cr_assert_not(governor_wants_cut(&governor, AFTER_LAUNCH, at(2, 16)));
    cr_assert(governor_wants_cut(&governor, AT_SYNC, at(2, 16)));
}
