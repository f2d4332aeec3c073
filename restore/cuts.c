/* All members are asked before any is waited for. The answer is an epoch that is marked as
 * requested, and newer than any before the request. */
#include "restore/cuts.h"

#include <errno.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/units.h"
#include "common/util.h"
#include "logger/reader.h"
#include "logger/request.h"

#define POLL_NS (10 * MILLISECOND)

struct cut {
    const struct catalog_member *member; /* NULL once it has been reported */
    struct log *log;
    uint64_t newest_before;
};

struct round {
    const struct cut_wait *wait;
    uint64_t start_ns;
    size_t open_count;
    int status;
};

static uint64_t time_left_ns(const struct round *round)
{
    return round->wait->limit_ns - min_u64(round->wait->limit_ns, clock_now_ns() - round->start_ns);
}

static void settle(struct round *round, struct cut *cut, int status, uint64_t epoch,
                   const struct error *error)
{
    round->wait->report(cut->member->name, epoch, status < 0 ? error->text : NULL);
    round->status = round->status ?: status;
    round->open_count--;
    log_close(cut->log);
    *cut = (struct cut){0};
}

static void ask(struct round *round, struct cut *cut, const struct catalog_member *member)
{
    struct error error;
    size_t count = 0;
    cut->member = member;
    round->open_count++;
    int status = log_open(member->folder, &cut->log, &error);
    const struct log_epoch *epochs = status == 0 ? log_epochs(cut->log, &count) : NULL;
    cut->newest_before = count ? epochs[count - 1].number : 0;
    status = status ?: request_send(member->folder, REQUEST_CUT, time_left_ns(round), &error);
    if (status < 0)
        settle(round, cut, status, 0, &error);
}

/* Compaction may have dropped the requested epoch already, but only in favour of a later one. */
static uint64_t find_answer(const struct cut *cut)
{
    size_t count;
    const struct log_epoch *epochs = log_epochs(cut->log, &count);
    for (size_t i = count; i-- > 0 && epochs[i].number > cut->newest_before;)
        if ((epochs[i].cut.flags & CUT_REQUESTED && log_epoch_is_durable(cut->log, &epochs[i])) ||
            (epochs[i].is_base && epochs[i].number > cut->newest_before + 2))
            return epochs[i].number;
    return 0;
}

/* 0 while it is worth waiting. */
static int explain_absence(const struct round *round, const struct cut *cut, bool is_running,
                           struct error *error)
{
    if (!is_running)
        return error_set(error, -ESRCH, "its program has ended");
    if (time_left_ns(round) == 0)
        return error_set(error, -ETIMEDOUT,
                         "none was durable within %s: the program may be in a replay, a stream "
                         "capture or a kernel that does not end, or the storage is slow",
                         format_duration(round->wait->limit_ns).text);
    const char *cause = log_protection_ended(cut->log);
    return cause ? error_set(error, -ENOTSUP, "its protection has ended: %s", cause) : 0;
}

/* The status is read first, so that a member which has ended has left all of its epochs. */
static void look(struct round *round, struct cut *cut, bool is_last_look)
{
    struct error error;
    struct member_status member;
    int status = catalog_member_status(cut->member->folder, &member, &error)
                     ?: log_refresh(&cut->log, 0, &error);
    uint64_t epoch = status == 0 ? find_answer(cut) : 0;
    if (status == 0 && !epoch)
        status =
            explain_absence(round, cut, member.state == MEMBER_RUNNING && !is_last_look, &error);
    if (status < 0 || epoch)
        settle(round, cut, status, epoch, &error);
}

static bool pause_between_looks(const struct cut_wait *wait)
{
    if (wait->pause)
        return wait->pause(wait->context, POLL_NS);
    clock_sleep_ns(POLL_NS);
    return true;
}

int cuts_take(const struct catalog_run *run, const struct cut_wait *wait)
{
    struct round round = {.wait = wait, .start_ns = clock_now_ns()};
    struct cut *cuts = calloc(run->member_count + 1, sizeof *cuts);
    if (!cuts)
        return -ENOMEM;
    for (size_t i = 0; i < run->member_count; i++)
        if (run->members[i].status.state == MEMBER_RUNNING)
            ask(&round, &cuts[i], &run->members[i]);
    while (round.open_count) {
        bool is_last_look = !pause_between_looks(wait);
        for (size_t i = 0; i < run->member_count; i++)
            if (cuts[i].member)
                look(&round, &cuts[i], is_last_look);
    }
    free(cuts);
    return round.status;
}
