/* Walks the current line back from its tip. Steps rise along it. */
#include "shim/regions/steps.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/util.h"

static const struct log_epoch *parent_of(const struct log *log, const struct log_epoch *epoch)
{
    return epoch->parent && !epoch->is_base ? log_find_epoch(log, epoch->parent) : NULL;
}

static int push_line(const struct log *log, const bool *is_common, struct step_list *steps)
{
    size_t count;
    const struct log_epoch *epochs = log_epochs(log, &count);
    for (const struct log_epoch *epoch = log_current_tip(log); epoch;
         epoch = parent_of(log, epoch)) {
        struct pkft_step step = {sizeof step, epoch->cut.step, epoch->wall_ns, epoch->blob_bytes,
                                 is_common[epoch - epochs]};
        if (!epoch->unrestorable && ARRAY_PUSH(&steps->list, step) < 0)
            return -ENOMEM;
    }
    for (size_t low = 0, high = steps->list.count; low + 1 < high; low++, high--) {
        struct pkft_step older = steps->list.items[high - 1];
        steps->list.items[high - 1] = steps->list.items[low];
        steps->list.items[low] = older;
    }
    return 0;
}

int steps_list(const struct log *log, uint64_t ranks, struct step_list *steps, struct error *error)
{
    size_t count;
    log_epochs(log, &count);
    bool *is_common = calloc(count + 1, sizeof *is_common);
    if (!is_common)
        return error_no_memory(error);
    int status = log_mark_common_steps(log, ranks, is_common, error);
    if (status == 0 && push_line(log, is_common, steps) < 0)
        status = error_no_memory(error);
    free(is_common);
    return status;
}

int steps_find(const struct log *log, uint64_t step, const struct log_epoch **epoch,
               struct error *error)
{
    *epoch = log_current_tip(log);
    while (*epoch && (*epoch)->cut.step != step)
        *epoch = parent_of(log, *epoch);
    if (!*epoch)
        return error_set(error, -ESRCH, "the log has no step %" PRIu64 "; pkft_steps lists them",
                         step);
    if ((*epoch)->unrestorable)
        return error_set(error, -ESRCH, "step %" PRIu64 " cannot be restored: %s", step,
                         (*epoch)->unrestorable);
    return 0;
}

int steps_find_common(const struct log *log, uint64_t ranks, const struct log_epoch **epoch,
                      struct error *error)
{
    if (ranks == 1)
        return log_choose_epoch(log, 0, epoch, error);

    struct step_list steps = {0};
    int status = steps_list(log, ranks, &steps, error);
    size_t count = steps.list.count;
    while (count && !steps.list.items[count - 1].on_every_rank)
        count--;
    if (status == 0)
        status = count ? steps_find(log, steps.list.items[count - 1].step, epoch, error)
                       : error_set(error, -ENOENT, "there is no step that every rank has");
    free(steps.list.items);
    return status;
}
