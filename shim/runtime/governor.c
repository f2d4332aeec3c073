/* The governor's arithmetic. */
#include "shim/runtime/governor.h"

#include "common/clock.h"
#include "common/util.h"

/* How long a cut that is due waits for the program to synchronise. */
static uint64_t grace_ns(const struct settings *settings)
{
    return min_u64(settings->interval_ns, SECOND);
}

static uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a + min_u64(b, UINT64_MAX - a);
}

/* The running time after which `cost_ns` is within the budget, and a quarter more for what a cut
 * costs outside its stall: the join, the drain, and launches that find their routes closed. */
static uint64_t earned_after_ns(const struct settings *settings, uint64_t cost_ns)
{
    uint64_t exact_ns =
        cost_ns * (1000000 - settings->budget_millionths) / settings->budget_millionths;
    return saturating_add(exact_ns, exact_ns / 4);
}

static void schedule(struct governor *governor, struct moment moment, uint64_t wait_ns)
{
    const struct settings *settings = governor->settings;
    governor->due.now_ns =
        saturating_add(moment.now_ns, min_u64(wait_ns, settings->max_interval_ns));
    governor->due.launches = saturating_add(moment.launches, settings->interval_launches);
}

void governor_start(struct governor *governor, const struct settings *settings,
                    struct moment moment)
{
    *governor = (struct governor){.settings = settings};
    governor_note_epoch(governor, moment, 0);
}

uint64_t governor_launches_before_cut(const struct governor *governor, uint64_t launches)
{
    return governor->due.launches > launches ? governor->due.launches - launches - 1 : 0;
}

bool governor_is_overdue(const struct governor *governor, uint64_t now_ns)
{
    return now_ns - governor->last_epoch_ns >= governor->settings->max_interval_ns;
}

bool governor_wants_cut(const struct governor *governor, enum occasion occasion,
                        struct moment moment)
{
    const struct settings *settings = governor->settings;
    bool is_time = moment.now_ns >= governor->due.now_ns;
    if (occasion != AFTER_LAUNCH && is_time && governor_is_overdue(governor, moment.now_ns))
        return true;
    if (settings->interval_launches)
        return occasion == AFTER_LAUNCH ? moment.launches >= governor->due.launches
                                        : occasion == AT_SYNC && governor->owes_cut;
    if (occasion == IN_BACKGROUND)
        return moment.now_ns >= saturating_add(governor->due.now_ns, grace_ns(settings));
    return occasion == AT_SYNC && is_time;
}

void governor_note_epoch(struct governor *governor, struct moment moment, uint64_t cost_ns)
{
    const struct settings *settings = governor->settings;
    schedule(governor, moment, max_u64(settings->interval_ns, earned_after_ns(settings, cost_ns)));
    governor->last_epoch_ns = moment.now_ns;
    governor->owes_cut = false;
}

void governor_note_skip(struct governor *governor, struct moment moment, uint64_t cost_ns)
{
    schedule(governor, moment, max_u64(cost_ns, earned_after_ns(governor->settings, cost_ns)));
    governor->owes_cut = true;
}
