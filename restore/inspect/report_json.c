/* The JSON of list, show and verify. Later releases may add fields, but keep these and their
 * meaning. */
#include "restore/inspect/json.h"
#include "restore/inspect/report.h"

static json_t *problem(int code, const struct error *error)
{
    return as_string(code < 0 ? error->text : NULL);
}

static json_t *extents(const struct member_view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->contents.extent_count; i++) {
        const struct log_extent *extent = &view->contents.extents[i];
        array = as_appended(
            array, OBJECT({"id", as_extent_id(extent->id)}, {"address", as_number(extent->address)},
                          {"length", as_number(extent->length)},
                          {"kind", as_string(extent_kind_name(extent->kind))},
                          {"device", as_number(extent->device)},
                          {"region", as_string(contents_name_of(&view->contents, extent->id))}));
    }
    return array;
}

static json_t *regions(const struct contents *contents)
{
    json_t *array = json_array();
    for (size_t i = 0; i < contents->region_count; i++) {
        const struct log_region *region = &contents->regions[i];
        const struct field fields[] = {
            {"name", as_string(region->name)},
            {"tag", as_string(region->tag)},
            {"kind", as_string(region_kind_name(region->kind))},
            {"length", as_number(region->length)},
            {"extent", as_extent_id(region->extent)},
            {NULL, NULL},
        };
        array = as_appended(array, as_extended(json_object(), fields));
    }
    return array;
}

static json_t *epoch_object(const struct log_epoch *epoch)
{
    const struct log_cut *cut = &epoch->cut;
    const struct field fields[] = {
        {"number", as_number(epoch->number)},
        {"parent", as_number(epoch->parent)},
        {"branch", as_number(epoch->branch->generation)},
        {"restorable", json_boolean(!epoch->unrestorable)},
        {"reason", as_string(epoch->unrestorable)},
        {"time_ns", as_number(epoch->wall_ns)},
        {"run_ns", as_number(cut->run_ns)},
        {"calls", as_number(cut->calls)},
        {"launches", as_number(cut->launches)},
        {"attempt", as_number(cut->attempt)},
        {"data_pages", as_number(epoch->data_pages)},
        {"zero_pages", as_number(epoch->zero_pages)},
        {"bytes", as_number(epoch->logged_bytes)},
        {"protected_bytes", as_number(epoch->protected_bytes)},
        {"extent_count", as_number(epoch->extent_count)},
        {"tape_bytes", as_number(epoch->tape_bytes)},
        {"total_tape_bytes", as_number(epoch->total_tape_bytes)},
        {"missed_pages", as_number(cut->missed_pages)},
        {"stall_ns", as_number(cut->stall_ns)},
        {"scanned", json_boolean(cut->flags & CUT_SCANNED)},
        {"audited", json_boolean(cut->flags & CUT_AUDITED)},
        {"pre_copied", json_boolean(cut->flags & CUT_PRE_COPIED)},
        {"streamed", json_boolean(cut->flags & CUT_STREAMED)},
        {"requested", json_boolean(cut->flags & CUT_REQUESTED)},
        {"in_kernel", json_boolean(cut->flags & CUT_IN_KERNEL)},
        {"base", json_boolean(epoch->is_base)},
        {"step", as_number_if(has_step(epoch), cut->step)},
        {"blob_bytes", as_number(epoch->blob_bytes)},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

static json_t *epochs(const struct member_view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->epoch_count; i++) {
        json_t *epoch = epoch_object(&view->epochs[i]);
        if (&view->epochs[i] == view->detailed)
            epoch = EXTEND(epoch, {"extents", extents(view)});
        array = as_appended(array, epoch);
    }
    return array;
}

static json_t *branches(const struct member_view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->branch_count; i++) {
        const struct log_branch *branch = &view->branches[i];
        const struct field fields[] = {
            {"number", as_number(branch->generation)},
            {"parent", as_number(branch->parent_epoch)},
            {"time_ns", as_number(branch->wall_ns)},
            {"device", as_string(branch->info.device_name)},
            {"compute_capability", as_number(branch->info.compute_capability)},
            {"bytes", as_number(branch->file_bytes)},
            {"tail_bytes", as_number(branch->tail_bytes)},
            {"torn", as_string(branch->torn)},
            {NULL, NULL},
        };
        array = as_appended(array, as_extended(json_object(), fields));
    }
    return array;
}

static json_t *kernels(const struct member_view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->kernels.count; i++) {
        const struct kernel_view *kernel = &view->kernels.items[i];
        array = as_appended(array, OBJECT({"name", as_string(kernel->name)},
                                          {"tracked", json_boolean(!kernel->reason)},
                                          {"reason", as_string(kernel->reason)},
                                          {"resumable", json_boolean(kernel->is_resumable)}));
    }
    return array;
}

static json_t *member_in_brief(const struct member_view *view)
{
    const struct member_status *status = &view->member->status;
    bool running = status->state == MEMBER_RUNNING;
    const struct field fields[] = {
        {"name", as_string(view->member->name)},
        {"path", as_string(view->member->folder)},
        {"state", as_string(state_name(status->state))},
        {"pid", as_number_if(running, (uint64_t)status->program_pid)},
        {"daemon_pid", as_number_if(running, (uint64_t)status->daemon_pid)},
        {"problem", problem(view->problem_code, &view->problem)},
        {"restore_epoch",
         view->restore_epoch ? as_number(view->restore_epoch->number) : json_null()},
        {"epoch_count", as_number(view->epoch_count)},
        {"mode", as_string(view_mode_name(view))},
        {"not_restorable", as_string(view->restore_epoch ? NULL : view->no_restore.text)},
        {"loss", as_string(view->log ? log_loss(view->log) : NULL)},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

static json_t *member_in_full(const struct member_view *view)
{
    const struct log_epoch *newest = view->newest_epoch;
    bool has_tape = newest && !has_step(newest);
    bool replays = view->restore_epoch && !has_step(view->restore_epoch);
    const struct log_branch *branch = view->newest_branch;
    const struct field fields[] = {
        {"device", branch ? as_string(branch->info.device_name) : json_null()},
        {"tape_bytes", has_tape ? as_number(newest->total_tape_bytes) : json_null()},
        {"protection_ended", as_string(view->protection_ended)},
        {"replay_estimate_ns", as_number_if(replays, view->replay_ns)},
        {"audited_epoch", as_number_if(view->audited_epoch, view->audited_epoch)},
        {"regions", regions(&view->contents)},
        {"kernels", kernels(view)},
        {"branches", branches(view)},
        {"epochs", epochs(view)},
        {NULL, NULL},
    };
    return as_extended(member_in_brief(view), fields);
}

static json_t *run_object(const struct run_view *view,
                          json_t *(*member_object)(const struct member_view *))
{
    const struct catalog_run *run = view->run;
    json_t *members = json_array();
    for (size_t i = 0; i < run->member_count; i++)
        members = as_appended(members, member_object(&view->members[i]));

    const struct field fields[] = {
        {"name", as_string(run->name)},
        {"id", as_string(run_id(run))},
        {"path", as_string(run->folder)},
        {"state", as_string(state_name(run->state))},
        {"problem", problem(run->problem_code, &run->problem)},
        {"command", as_strings(run->command)},
        {"directory", as_string(run->working_directory)},
        {"settings", as_strings(run->settings)},
        {"start_time_ns", as_number_if(run->problem_code == 0, run->start_wall_ns)},
        {"last_epoch_time_ns", as_number_if(view->epoch_count > 0, view->last_epoch_wall_ns)},
        {"disk_bytes", as_number(view->disk_bytes)},
        {"epoch_count", as_number(view->epoch_count)},
        {"storage", as_string(view->medium.kind)},
        {"survives", as_string(view->medium.survives)},
        {"members", members},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

static json_t *runs_in_brief(const struct view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->run_count; i++)
        array = as_appended(array, run_object(&view->runs[i], member_in_brief));
    return array;
}

static int list(const struct view *view)
{
    return print_json(OBJECT({"runs", runs_in_brief(view)}));
}

static int show(const struct run_view *run)
{
    return print_json(run_object(run, member_in_full));
}

static int verify(const struct view *view)
{
    bool sound = true;
    for (size_t i = 0; i < view->run_count; i++)
        sound &= view_problem(&view->runs[i], NULL) == 0;
    return print_json(OBJECT({"ok", json_boolean(sound)},
                             {"quick", json_boolean(view->verified_quickly)},
                             {"runs", runs_in_brief(view)}));
}

const struct report_format report_json = {.list = list, .show = show, .verify = verify};
