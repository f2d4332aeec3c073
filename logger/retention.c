/* Takes the newest base that the settings allow, and then steps back to one that is safe. */
#include "logger/retention.h"

#include <stdlib.h>

#include "logger/index.h"
#include "logger/launch.h"

static const struct log_epoch *oldest_wanted(const struct log *log, struct retention retention)
{
    const struct log_epoch *oldest = NULL;
    uint64_t count = 0;
    for (const struct log_epoch *epoch = log_current_tip(log); epoch;
         epoch = parent_of(log, epoch)) {
        if (epoch->unrestorable)
            continue;
        if (epoch->cut.step < retention.released_step)
            return oldest ?: epoch;
        if (++count == retention.keep)
            return epoch;
        oldest = epoch;
    }
    return NULL;
}

/* Ranks that have started again will resume at the step that was common then, and drop later ones.
 */
static uint64_t step_agreed_by_others(const struct log *log)
{
    struct agreement agreement;
    bool is_awaited =
        log_current_tip(log)->branch->info.ranks > 1 && launch_awaits(log, &agreement);
    return is_awaited ? agreement.step : UINT64_MAX;
}

/* While another rank's log cannot be read, any step may be the one that all have. */
static const struct log_epoch *newest_settled(const struct log *log)
{
    const struct log_epoch *epoch = log_current_tip(log);
    bool *is_settled = calloc(log->epochs.count, sizeof *is_settled);
    if (!is_settled || log_mark_settled_steps(log, epoch->branch->info.ranks, is_settled, NULL) < 0)
        epoch = NULL;
    uint64_t agreed_step = step_agreed_by_others(log);
    while (epoch && (!is_settled[epoch - log->epochs.items] || epoch->cut.step > agreed_step))
        epoch = parent_of(log, epoch);
    free(is_settled);
    return epoch;
}

static const struct log_epoch *newest_durable(const struct log *log)
{
    const struct log_epoch *epoch = log_current_tip(log);
    while (epoch && (epoch->unrestorable || !log_epoch_is_durable(log, epoch)))
        epoch = parent_of(log, epoch);
    return epoch;
}

const struct log_epoch *retention_choose_base(const struct log *log, struct retention retention)
{
    const struct log_epoch *wanted = oldest_wanted(log, retention);
    if (!wanted)
        return NULL;
    bool is_alone = log_current_tip(log)->branch->info.ranks <= 1;
    const struct log_epoch *safe =
        retention.disregards_audit && is_alone ? newest_durable(log) : newest_settled(log);
    return safe && safe->number > wanted->number ? wanted : safe;
}
