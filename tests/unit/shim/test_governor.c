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
    cr_assert_not(governor_wants_cut(&governor, AT_SYNC, at(6124, 0)));
    cr_assert(governor_wants_cut(&governor, AT_SYNC, at(6125, 0)));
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
    cr_assert_not(governor_wants_cut(&governor, AT_SYNC, at(125499, 0)));
    cr_assert(governor_wants_cut(&governor, AT_SYNC, at(125500, 0)));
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

/* A program that synchronises after every step and dirties everything, on a clock of its own. Its
 * cuts take from 10 ms to 10 s, and one in five is skipped after a join that fails. */
Test(governor, the_budget_holds_before_every_cut_of_a_long_run)
{
    uint64_t held_ns = 0, cuts = 0, chance = 1;
    struct moment now = {0};
    governor_start(&governor, &settings, now);
    for (; cuts < 200; now.now_ns += 30 * MILLISECOND) {
        if (!governor_wants_cut(&governor, AT_SYNC, now))
            continue;
        cr_assert_leq(held_ns, now.now_ns / 50, "before cut %d", (int)cuts);
        /* Nor does it wait much longer than it must, apart from the interval after cheap cuts. */
        cr_assert_leq(now.now_ns, 63 * held_ns + (cuts + 1) * (SECOND + 30 * MILLISECOND));

        chance = chance * 6364136223846793005 + 1442695040888963407;
        uint64_t cost_ns = 10 * MILLISECOND << (chance >> 33) % 11;
        held_ns += cost_ns;
        now.now_ns += cost_ns;
        (++cuts % 5 ? governor_note_epoch : governor_note_skip)(&governor, now, cost_ns);
    }
}
