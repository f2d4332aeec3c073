/* Takes the newest base that the settings allow, and then steps back to one that is safe. */
#include "logger/retention.h"

#include <stdlib.h>

#include "logger/index.h"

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

/* While another rank's log cannot be read, any step may be the one that all have. */
static const struct log_epoch *newest_settled(const struct log *log)
{
    const struct log_epoch *epoch = log_current_tip(log);
    bool *is_settled = calloc(log->epochs.count, sizeof *is_settled);
    if (!is_settled || log_mark_settled_steps(log, epoch->branch->info.ranks, is_settled, NULL) < 0)
        epoch = NULL;
    while (epoch && !is_settled[epoch - log->epochs.items])
        epoch = parent_of(log, epoch);
    free(is_settled);
    return epoch;
}

const struct log_epoch *retention_choose_base(const struct log *log, struct retention retention)
{
    const struct log_epoch *wanted = oldest_wanted(log, retention);
    const struct log_epoch *settled = wanted ? newest_settled(log) : NULL;
    return settled && settled->number > wanted->number ? wanted : settled;
}
