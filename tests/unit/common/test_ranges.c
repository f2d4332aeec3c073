/* Range sets against a plain array of flags. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "common/ranges.h"

enum {
    UNIVERSE = 200
};

static bool members[2 * UNIVERSE];

static bool any_member(struct range range)
{
    for (uint64_t i = range.start; i < range.end; i++)
        if (members[i])
            return true;
    return false;
}

static struct range random_range(void)
{
    uint64_t start = (uint64_t)random() % (UNIVERSE - 20);
    return (struct range){start, start + (uint64_t)random() % 20};
}

Test(ranges, agree_with_flags_and_stay_merged)
{
    struct ranges set = {0};
    srandom(1);
    for (unsigned round = 0; round < 20000; round++) {
        struct range change = random_range(), query = random_range();
        bool adds = random() % 2;
        cr_assert_eq((adds ? ranges_add : ranges_remove)(&set, change), 0);
        for (uint64_t i = change.start; i < change.end; i++)
            members[i] = adds;

        cr_assert_eq(ranges_overlap(&set, query), any_member(query));
        uint64_t length = query.end - query.start + 1, gap = query.start;
        while (any_member((struct range){gap, gap + length}))
            gap++;
        cr_assert_eq(ranges_find_gap(&set, query.start, length), gap);
        for (size_t i = 1; i < set.list.count; i++)
            cr_assert_lt(set.list.items[i - 1].end, set.list.items[i].start);
    }
    ranges_release(&set);
}
