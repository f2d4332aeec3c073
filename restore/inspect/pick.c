/* Looks up what the options name. */
#include "restore/inspect/pick.h"

#include <inttypes.h>
#include <string.h>

#include "restore/text.h"

static int refuse_members(const struct run_view *run, const char *name, struct error *error)
{
    if (run->run->member_count == 0)
        return error_set(error, -ENOENT,
                         "run %s has no member: none of its processes has given a GPU work",
                         run_id(run->run));
    tell("the members of run %s are:", run_id(run->run));
    for (size_t i = 0; i < run->run->member_count; i++)
        tell("  %s", run->run->members[i].name);
    if (name)
        return error_set(error, -ENOENT, "none is named %s; choose one of them with --member",
                         name);
    return error_set(error, -EINVAL, "choose one of them with --member");
}

int pick_member(const struct run_view *run, const struct request *request,
                const struct member_view **member, struct error *error)
{
    const char *name = request->texts[ASK_MEMBER];
    const struct member_view *found = NULL;
    for (size_t i = 0; i < run->run->member_count; i++)
        if (name ? strcmp(name, run->run->members[i].name) == 0 : run->run->member_count == 1)
            found = &run->members[i];
    *member = found;
    if (!found)
        return refuse_members(run, name, error);
    if (found->problem_code < 0)
        return error_set(error, found->problem_code, "%s", found->problem.text);
    if (found->epoch_count == 0)
        return error_set(error, -ENOENT, "member %s has no epoch; pkft-inspect status says why",
                         found->member->name);
    return 0;
}

int pick_epoch(const struct member_view *member, uint64_t number, const struct log_epoch **epoch,
               struct error *error)
{
    *epoch = number ? log_find_epoch(member->log, number) : member->restore_epoch ?: view_last_epoch(member);
    if (*epoch)
        return 0;
    return error_set(
        error, -ENOENT,
        "member %s has no epoch %" PRIu64 "; its oldest is %" PRIu64 " and its newest %" PRIu64
        "%s",
        member->member->name, number, member->epochs[0].number, member->newest_epoch->number,
        number < member->newest_epoch->number ? ", and a larger PKFT_KEEP keeps more" : "");
}

/* A step that was done again after a resume means the later try. */
static const struct log_epoch *find_asked_epoch(const struct member_view *member,
                                                const struct request *request)
{
    for (size_t i = member->epoch_count; i-- > 0;) {
        const struct log_epoch *epoch = &member->epochs[i];
        if (request->texts[ASK_STEP]
                ? has_step(epoch) && epoch->cut.step == request->numbers[ASK_STEP]
                : epoch->number == request->epoch)
            return epoch;
    }
    return NULL;
}

int pick_asked_epoch(const struct member_view *member, const struct request *request,
                     const struct log_epoch **epoch, struct error *error)
{
    if (!request->texts[ASK_STEP])
        return pick_epoch(member, request->epoch, epoch, error);
    *epoch = find_asked_epoch(member, request);
    if (*epoch)
        return 0;
    return error_set(error, -ENOENT, "member %s has no step %" PRIu64 "; %s", member->member->name,
                     request->numbers[ASK_STEP],
                     has_step(member->newest_epoch)
                         ? "pkft-inspect show lists its steps"
                         : "only regions mode has steps, so give --epoch");
}

int pick_details(struct run_view *run, const struct request *request, struct error *error)
{
    bool found = false;
    for (size_t i = 0; i < run->run->member_count; i++) {
        struct member_view *member = &run->members[i];
        member->detailed = find_asked_epoch(member, request);
        found |= member->detailed != NULL;
        int status = view_read_contents(member, error);
        if (status < 0)
            return status;
    }
    /* An unreadable log may well hold the epoch; its problem is the thing to report. */
    const char *step = request->texts[ASK_STEP], *kind = step ? "step" : "epoch";
    if (found || (!step && !request->epoch) || view_problem(run, NULL) < 0)
        return 0;
    return error_set(
        error, -ENOENT, "run %s has no %s %" PRIu64 "; without --%s, its epochs are listed",
        run_id(run->run), kind, step ? request->numbers[ASK_STEP] : request->epoch, kind);
}

int pick_extent(const struct contents *contents, const struct request *request,
                const struct log_extent **extent, struct error *error)
{
    const char *name = request->texts[ASK_REGION];
    const struct log_region *region = name ? contents_region(contents, name) : NULL;
    *extent = contents_extent(contents, region ? region->extent : request->numbers[ASK_EXTENT]);
    if (*extent || (!name && !request->texts[ASK_EXTENT]))
        return 0;
    if (region)
        return error_set(error, -ENOENT,
                         "region %s is immutable, so its bytes are not in the log; take them from "
                         "where the program loads them",
                         name);
    uint64_t epoch = contents->epoch->number;
    return error_set(error, -ENOENT,
                     "epoch %" PRIu64 " has no %s %s; pkft-inspect show --epoch %" PRIu64
                     " lists what it has",
                     epoch, name ? "region" : "extent", name ?: request->texts[ASK_EXTENT], epoch);
}
