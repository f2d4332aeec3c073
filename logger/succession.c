/* Plans a branch from the head if that tells enough, and else from the whole log. */
#include "logger/succession.h"

#include <errno.h>
#include <stdlib.h>

#include "logger/head.h"
#include "logger/index.h"
#include "logger/owner.h"

static bool settles_epochs(uint32_t type)
{
    return record_is_barrier(type) || type == RECORD_REVOKE;
}

static bool segment_holds_only_tail(const char *folder, const struct head *head,
                                    struct position start)
{
    struct segment *segment;
    if (segment_open(folder, (struct segment_name){head->generation, start.index}, &segment, NULL))
        return false;
    struct cursor cursor = {.headers_only = true};
    struct record record = {.segment = segment, .offset = start.offset};
    bool is_tail = segment->header.branch_id == head->branch_id && start.offset <= segment->bytes;
    for (; is_tail && cursor_read_header(&cursor, &record) == 0;
         record.offset = record_end(&record.header, record.offset))
        is_tail = !settles_epochs(record.header.type);
    cursor_release(&cursor);
    segment_close(segment);
    return is_tail;
}

static bool head_is_current(const char *folder, const struct head *head, struct segment_name last)
{
    bool is_current = head->generation == last.generation && head->end.index <= last.index;
    for (struct position start = head->end; is_current && start.index <= last.index;
         start = (struct position){start.index + 1, sizeof(struct segment_header)})
        is_current = segment_holds_only_tail(folder, head, start);
    return is_current;
}

static bool head_names_parent(const struct writer_options *options, const struct head *head,
                              struct segment_name last)
{
    return head->epoch && head->epoch == options->parent_epoch &&
           head->epoch > head->last_revoked_epoch &&
           (!options->carries_on || head->owner == options->owner) &&
           head_is_current(options->member_folder, head, last);
}

static void plan_from_head(const struct head *head, struct succession *plan)
{
    plan->branch.parent_epoch = head->epoch;
    plan->branch.parent_seal = head->seal;
    plan->branch.former_end = head->end;
}

static int check_no_other_owner(const struct writer_options *options, const struct log *log,
                                struct error *error)
{
    for (size_t i = 0; i < log->branches.count; i++)
        if (log->branches.items[i].generation >= options->carries_on &&
            log->branch_records.items[i].owner != options->owner)
            return owner_was_fenced(log->folder, error);
    return 0;
}

static const struct log_epoch *newest_up_to(const struct log *log, uint64_t number)
{
    const struct log_epoch *epoch = log_find_epoch(log, number) ?: log_current_tip(log);
    while (epoch && epoch->number > number)
        epoch = parent_of(log, epoch);
    return epoch;
}

static int choose_parent(const struct writer_options *options, const struct log *log,
                         const struct log_epoch **parent, struct error *error)
{
    uint64_t number = options->parent_epoch;
    *parent = options->carries_on ? newest_up_to(log, number) : NULL;
    int status = options->carries_on ? check_no_other_owner(options, log, error) : 0;
    if (status < 0 || *parent || number == 0 || (options->carries_on && !log->base))
        return status;
    return log_choose_epoch(log, number, parent, error);
}

/* Otherwise each attempt on a full disk would leave a branch behind. */
static bool can_take_place_of_newest(const struct log *log, const struct succession *plan)
{
    const struct branch_records *newest = log->scan.branch_records;
    return plan->branch.carries_on && newest->owner == plan->branch.owner &&
           newest->start.segment != log->base &&
           log->scan.branch->parent_epoch == plan->branch.parent_epoch &&
           !position_is_before(record_end_position(&newest->start), newest->barrier_end);
}

static void follow_newest_branch(const struct log *log, struct succession *plan)
{
    const struct branch_records *former = log->scan.branch_records;
    plan->branch.first_epoch = max_u64(plan->branch.first_epoch, log->scan.next_epoch);
    if (can_take_place_of_newest(log, plan)) {
        plan->empty_generation = plan->former_generation;
        plan->former_generation = former->start.segment->header.former_generation;
        former = log->branches.count > 1 ? former - 1 : NULL;
    }
    if (former)
        plan->branch.former_end = former->barrier_end;
}

static int plan_from_log(const struct writer_options *options, const struct log *log,
                         struct succession *plan, struct error *error)
{
    const struct log_epoch *parent;
    int status = choose_parent(options, log, &parent, error);
    if (status == 0 && parent) {
        plan->branch.parent_epoch = parent->number;
        plan->branch.parent_seal = records_of(log, parent)->seal;
        plan->extent_count = parent->extent_count;
        status = log_read_extents(log, parent, &plan->extents, error);
    }
    if (status == 0 && log->branches.count)
        follow_newest_branch(log, plan);
    return status;
}

int succession_plan(const struct writer_options *options, struct succession *plan,
                    struct error *error)
{
    struct head head;
    struct listing listing;
    head_read(options->member_folder, &head);
    int status = folder_list(options->member_folder, &listing, error);
    struct segment_name last = listing_last_segment(&listing);
    *plan = (struct succession){.generation = max_u64(last.generation, head.generation) + 1,
                                .branch = {.first_epoch = max_u64(head.next_epoch, 1),
                                           .owner = options->owner,
                                           .carries_on = options->carries_on != 0,
                                           .keep = options->keep},
                                .former_generation = last.generation,
                                .last_segment = last,
                                .base = listing.base,
                                .ran_out_of_room = head.ran_out_of_room};
    listing_release(&listing);
    if (status < 0)
        return status;
    if (head_names_parent(options, &head, last)) {
        plan_from_head(&head, plan);
        return 0;
    }
    struct log *log;
    status =
        log_open(options->member_folder, &log, error) ?: plan_from_log(options, log, plan, error);
    log_close(log);
    return status;
}
