/* Opens the logs of runs, and sums up their epochs and notes. */
#include "restore/inspect/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "common/map.h"
#include "common/progress.h"
#include "common/util.h"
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

/* Its note follows the one that says it is tracked. */
static void mark_resumable(struct member_view *view, const char *name)
{
    for (size_t i = 0; i < view->kernels.count; i++)
        if (!view->kernels.items[i].reason && strcmp(view->kernels.items[i].name, name) == 0)
            view->kernels.items[i].is_resumable = true;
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
        else if (notes[i].kind == NOTE_KERNEL_RESUMABLE)
            mark_resumable(view, notes[i].text);
    }
    map_release(&seen, NULL);
    return status;
}

/* Within a branch, epochs are numbered in a row, also those that compaction has dropped. */
static uint64_t newest_audited(const struct log *log)
{
    const struct log_epoch *epoch = log_current_tip(log);
    /* Replay's older logs lack the count, so there 0 says nothing. */
    if (!epoch || (!has_step(epoch) && !epoch->cut.unaudited &&
                   !(epoch->cut.flags & (CUT_SCANNED | CUT_AUDITED))))
        return 0;
    uint64_t doubtful = epoch->cut.unaudited, number = epoch->number;
    for (; doubtful > 0 && epoch; doubtful--) {
        number = epoch->parent;
        epoch = log_find_epoch(log, number);
    }
    return number - min_u64(number, doubtful);
}

/* A replay repeats the host's work, and skips the GPU's and the cuts. The log does not say how long
 * the program waited for the GPU, so that is counted in. */
static uint64_t estimate_replay_ns(const struct log *log, const struct log_epoch *last)
{
    uint64_t stall_ns = 0;
    for (const struct log_epoch *epoch = last; epoch && epoch->branch == last->branch;
         epoch = log_find_epoch(log, epoch->parent))
        stall_ns += epoch->cut.stall_ns;
    return last->cut.run_ns - min_u64(stall_ns, last->cut.run_ns);
}

static int open_member(struct member_view *view)
{
    view->problem_code = log_open(view->member->folder, &view->log, &view->problem);
    if (view->problem_code < 0) {
        view->no_restore = view->problem;
        return 0;
    }

    view->branches = log_branches(view->log, &view->branch_count);
    view->epochs = log_epochs(view->log, &view->epoch_count);
    view->newest_branch = view->branch_count ? &view->branches[view->branch_count - 1] : NULL;
    view->newest_epoch = view->epoch_count ? &view->epochs[view->epoch_count - 1] : NULL;
    if (log_choose_epoch(view->log, 0, &view->restore_epoch, &view->no_restore) < 0)
        view->restore_epoch = NULL;
    view->protection_ended = log_protection_ended(view->log);
    view->audited_epoch = newest_audited(view->log);
    if (view->restore_epoch)
        view->replay_ns = estimate_replay_ns(view->log, view->restore_epoch);
    return read_notes(view);
}

static int open_run(struct run_view *view, const struct catalog_run *run)
{
    *view = (struct run_view){.run = run, .disk_bytes = folder_disk_bytes(run->folder)};
    if (log_find_medium(run->folder, &view->medium, NULL) < 0)
        view->medium = (struct log_medium){0};
    view->members = calloc(run->member_count + 1, sizeof *view->members);
    int status = view->members ? 0 : -ENOMEM;
    for (size_t i = 0; status == 0 && i < run->member_count; i++) {
        struct member_view *member = &view->members[i];
        member->run = run;
        member->member = &run->members[i];
        member->disk_bytes = folder_disk_bytes(run->members[i].folder);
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
    contents_release(&view->contents);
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

const struct log_epoch *view_last_epoch(const struct member_view *view)
{
    return view->log ? log_current_tip(view->log) ?: view->newest_epoch : NULL;
}

const char *view_mode_name(const struct member_view *view)
{
    if (!view->newest_branch)
        return NULL;
    return view->newest_branch->info.mode == LOG_MODE_REGIONS ? "regions" : "replay";
}

int view_read_contents(struct member_view *view, struct error *error)
{
    const struct log_epoch *epoch = view->detailed ?: view_last_epoch(view);
    return epoch ? contents_read(&view->contents, view->log, epoch, error) : 0;
}

static void count_bytes(void *progress, uint64_t bytes)
{
    progress_add(progress, bytes);
}

static int verify_data(struct member_view *view)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < view->branch_count; i++)
        bytes += view->branches[i].file_bytes;
    struct progress progress;
    progress_begin(&progress, "verifying", NULL, bytes);
    int status = log_verify(view->log, count_bytes, &progress, &view->problem);
    progress_end(&progress);
    return status;
}

static int ignore_run(void *context, const struct log_run *run)
{
    (void)context;
    (void)run;
    return 0;
}

/* Opening the log has checked the records' headers and the commits. */
static int verify_tables(struct member_view *view)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < view->epoch_count; i++) {
        const struct log_epoch *epoch = &view->epochs[i];
        status = contents_read(&view->contents, view->log, epoch, &view->problem);
        if (status == 0 && !epoch->unrestorable)
            status =
                log_list_changes(view->log, epoch->parent, epoch, ignore_run, NULL, &view->problem);
    }
    return status;
}

void view_verify(struct view *view, bool quickly)
{
    view->verified_quickly = quickly;
    for (size_t i = 0; i < view->run_count; i++) {
        for (size_t m = 0; m < view->runs[i].run->member_count; m++) {
            struct member_view *member = &view->runs[i].members[m];
            if (member->log)
                member->problem_code = quickly ? verify_tables(member) : verify_data(member);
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
