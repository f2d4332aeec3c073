/* Opens the logs of runs, and sums up their epochs and notes. */
#include "restore/inspect/view.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "common/map.h"
#include "restore/folder.h"

/* Every branch notes its kernels anew, so `seen` holds the notes that were taken already. */
static int add_kernel(struct member_view *view, const struct log_note *note, struct map *seen)
{
    uint64_t key = checksum(note->text, strlen(note->text), note->kind) | 1;
    if (map_get(seen, key))
        return 0;

    if (ARRAY_PUSH(&view->kernels, (struct kernel_view){0}) < 0)
        return -ENOMEM;
    struct kernel_view *kernel = &view->kernels.items[view->kernels.count - 1];
    bool is_opaque = note->kind == NOTE_KERNEL_OPAQUE;
    const char *name_end = strchrnul(note->text, is_opaque ? '\t' : '\0');
    kernel->name = strndup(note->text, (size_t)(name_end - note->text));
    if (is_opaque)
        kernel->reason = *name_end ? name_end + 1 : "";
    return kernel->name ? map_put(seen, key, view) : -ENOMEM;
}

static int read_notes(struct member_view *view)
{
    size_t count;
    const struct log_note *notes = log_notes(view->log, &count);
    struct map seen = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++) {
        if (notes[i].kind == NOTE_KERNEL_TRACKED || notes[i].kind == NOTE_KERNEL_OPAQUE)
            status = add_kernel(view, &notes[i], &seen);
        else if (notes[i].kind == NOTE_PROTECTION_ENDED && notes[i].branch == view->newest_branch)
            view->protection_ended = notes[i].text;
    }
    map_release(&seen, NULL);
    return status;
}

static int open_member(struct member_view *view)
{
    view->problem_code = log_open(view->member->folder, &view->log, &view->problem);
    if (view->problem_code < 0)
        return 0;

    view->branches = log_branches(view->log, &view->branch_count);
    view->epochs = log_epochs(view->log, &view->epoch_count);
    view->newest_branch = view->branch_count ? &view->branches[view->branch_count - 1] : NULL;
    view->newest_epoch = view->epoch_count ? &view->epochs[view->epoch_count - 1] : NULL;
    struct error ignored;
    if (log_choose_epoch(view->log, 0, &view->restore_epoch, &ignored) < 0)
        view->restore_epoch = NULL;
    return read_notes(view);
}

static int open_run(struct run_view *view, const struct catalog_run *run)
{
    *view = (struct run_view){.run = run, .disk_bytes = folder_disk_bytes(run->folder)};
    view->members = calloc(run->member_count + 1, sizeof *view->members);
    int status = view->members ? 0 : -ENOMEM;
    for (size_t i = 0; status == 0 && i < run->member_count; i++) {
        struct member_view *member = &view->members[i];
        member->member = &run->members[i];
        status = open_member(member);
        view->epoch_count += member->epoch_count;
        if (member->newest_epoch)
            view->last_epoch_wall_ns =
                max_u64(view->last_epoch_wall_ns, member->newest_epoch->wall_ns);
    }
    return status;
}

int view_open(struct view *view, const struct runs *runs)
{
    *view = (struct view){.runs = calloc(runs->matches.count + 1, sizeof *view->runs)};
    int status = view->runs ? 0 : -ENOMEM;
    for (size_t i = 0; status == 0 && i < runs->matches.count; i++)
        status = open_run(&view->runs[view->run_count++], runs->matches.items[i]);
    return status;
}

static void close_member(struct member_view *view)
{
    for (size_t i = 0; i < view->kernels.count; i++)
        free(view->kernels.items[i].name);
    free(view->kernels.items);
    free(view->extents);
    log_close(view->log);
}

void view_close(struct view *view)
{
    for (size_t i = 0; i < view->run_count; i++) {
        struct run_view *run = &view->runs[i];
        for (size_t m = 0; run->members && m < run->run->member_count; m++)
            close_member(&run->members[m]);
        free(run->members);
    }
    free(view->runs);
    *view = (struct view){0};
}

int view_read_extents(struct run_view *run, uint64_t epoch, struct error *error)
{
    bool found = false;
    for (size_t i = 0; i < run->run->member_count; i++) {
        struct member_view *member = &run->members[i];
        member->detailed = member->log ? log_find_epoch(member->log, epoch) : NULL;
        if (!member->detailed)
            continue;
        found = true;
        int status = log_read_extents(member->log, member->detailed, &member->extents, error);
        if (status < 0)
            return status;
    }
    /* An unreadable log may well hold the epoch; its problem is the thing to report. */
    if (found || view_problem(run, NULL) < 0)
        return 0;
    return error_set(error, -ENOENT,
                     "run %s has no epoch %" PRIu64 "; without --epoch, its epochs are listed",
                     run_id(run->run), epoch);
}

void view_verify(struct view *view)
{
    for (size_t i = 0; i < view->run_count; i++) {
        for (size_t m = 0; m < view->runs[i].run->member_count; m++) {
            struct member_view *member = &view->runs[i].members[m];
            if (member->log)
                member->problem_code = log_verify(member->log, NULL, NULL, &member->problem);
        }
    }
}

int view_problem(const struct run_view *run, struct error *error)
{
    if (run->run->problem_code < 0)
        return error_set(error, run->run->problem_code, "%s", run->run->problem.text);
    for (size_t i = 0; i < run->run->member_count; i++)
        if (run->members[i].problem_code < 0)
            return error_set(error, run->members[i].problem_code, "%s",
                             run->members[i].problem.text);
    return 0;
}

const char *extent_kind_name(uint32_t kind)
{
    return kind == EXTENT_ALLOCATION ? "allocation" : "unknown";
}
