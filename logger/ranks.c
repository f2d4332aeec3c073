/* Works out which steps all of a job's ranks have. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "logger/index.h"
#include "logger/launch.h"

struct tally {
    const struct log *log;
    bool only_settled;
    bool *flags;
};

/* The audit may yet revoke the newest few. */
static const struct log_epoch *newest_candidate(const struct log *log, bool only_settled)
{
    const struct log_epoch *epoch = log_current_tip(log);
    if (!epoch || !only_settled)
        return epoch;
    uint64_t unsettled = max_u64(epoch->cut.unaudited, !log_epoch_is_durable(log, epoch));
    for (; epoch && unsettled; unsettled--)
        epoch = parent_of(log, epoch);
    return epoch;
}

static bool matches(const struct log_epoch *own, const struct log_epoch *theirs)
{
    return theirs && theirs->cut.step == own->cut.step &&
           theirs->branch->info.history == own->branch->info.history;
}

/* Steps rise along a line, so one walk down both lines meets every match. */
static void keep_those_of(const struct tally *tally, const struct log *peer)
{
    const struct log *log = tally->log;
    const struct log_epoch *theirs = peer ? newest_candidate(peer, tally->only_settled) : NULL;
    for (const struct log_epoch *own = log_current_tip(log); own; own = parent_of(log, own)) {
        while (theirs && (theirs->unrestorable || theirs->cut.step > own->cut.step))
            theirs = parent_of(peer, theirs);
        tally->flags[own - log->epochs.items] &= matches(own, theirs);
    }
}

static int consult_rank(const struct tally *tally, uint64_t rank, struct error *error)
{
    const char *own = tally->log->folder;
    char folder[PATH_MAX];
    int status =
        path_format(folder, error, "%.*s/" RANK_MEMBER, (int)(strrchr(own, '/') - own), own, rank);
    if (status < 0 || strcmp(folder, own) == 0)
        return status;
    struct log *peer;
    status = log_open(folder, &peer, error);
    keep_those_of(tally, peer);
    log_close(peer);
    return status == -ENOENT ? 0 : status;
}

static bool any_is_left(const struct tally *tally)
{
    return memchr(tally->flags, true, tally->log->epochs.count) != NULL;
}

static int mark_steps(const struct tally *tally, uint64_t ranks, struct error *error)
{
    const struct log *log = tally->log;
    if (log->epochs.count == 0)
        return 0;
    memset(tally->flags, false, log->epochs.count);
    for (const struct log_epoch *epoch = newest_candidate(log, tally->only_settled); epoch;
         epoch = parent_of(log, epoch))
        tally->flags[epoch - log->epochs.items] = !epoch->unrestorable;

    int status = 0;
    for (uint64_t rank = 0; status == 0 && ranks > 1 && rank < ranks && any_is_left(tally); rank++)
        status = consult_rank(tally, rank, error);
    return status;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through the tally */
int log_mark_common_steps(const struct log *log, uint64_t ranks, bool *is_common,
                          struct error *error)
{
    return mark_steps(&(struct tally){log, false, is_common}, ranks, error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): likewise */
int log_mark_settled_steps(const struct log *log, uint64_t ranks, bool *is_settled,
                           struct error *error)
{
    return mark_steps(&(struct tally){log, true, is_settled}, ranks, error);
}
