/* pkft-inspect's JSON. Later releases may add fields, but keep these and their meaning.
 * A builder returns NULL when memory runs out, and so does any builder that is handed NULL. */
#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "restore/inspect/report.h"
#include "restore/text.h"

struct field {
    const char *name;
    json_t *value;
};

/* Adds the fields to an object, and takes over their values. */
#define EXTEND(object, ...) extend(object, (struct field[]){__VA_ARGS__, {NULL, NULL}})
#define OBJECT(...) EXTEND(json_object(), __VA_ARGS__)

static json_t *extend(json_t *object, const struct field *fields)
{
    bool failed = false;
    for (; fields->name; fields++)
        failed |= json_object_set_new(object, fields->name, fields->value) < 0;
    if (!failed)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)min_u64(value, INT64_MAX));
}

static json_t *number_if(bool known, uint64_t value)
{
    return known ? number(value) : json_null();
}

static json_t *string(const char *text)
{
    if (!text)
        return json_null();
    struct buffer valid = {0};
    text_append_utf8(&valid, text);
    json_t *value = valid.failed ? NULL : json_string(valid.bytes);
    buffer_release(&valid);
    return value;
}

static json_t *strings(char *const *texts)
{
    json_t *array = json_array();
    for (; *texts; texts++)
        array = append(array, string(*texts));
    return array;
}

static json_t *problem(int code, const struct error *error)
{
    return string(code < 0 ? error->text : NULL);
}

static json_t *extents(const struct member_view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->detailed->extent_count; i++) {
        const struct log_extent *extent = &view->extents[i];
        array =
            append(array, OBJECT({"id", number(extent->id)}, {"address", number(extent->address)},
                                 {"length", number(extent->length)},
                                 {"kind", string(extent_kind_name(extent->kind))},
                                 {"device", number(extent->device)}));
    }
    return array;
}

static json_t *epoch_object(const struct log_epoch *epoch)
{
    const struct log_cut *cut = &epoch->cut;
    const struct field fields[] = {
        {"number", number(epoch->number)},
        {"parent", number(epoch->parent)},
        {"branch", number(epoch->branch->generation)},
        {"restorable", json_boolean(!epoch->unrestorable)},
        {"reason", string(epoch->unrestorable)},
        {"time_ns", number(epoch->wall_ns)},
        {"run_ns", number(cut->run_ns)},
        {"calls", number(cut->calls)},
        {"launches", number(cut->launches)},
        {"attempt", number(cut->attempt)},
        {"data_pages", number(epoch->data_pages)},
        {"zero_pages", number(epoch->zero_pages)},
        {"bytes", number(epoch->logged_bytes)},
        {"protected_bytes", number(epoch->protected_bytes)},
        {"extent_count", number(epoch->extent_count)},
        {"tape_bytes", number(epoch->tape_bytes)},
        {"total_tape_bytes", number(epoch->total_tape_bytes)},
        {"missed_pages", number(cut->missed_pages)},
        {"stall_ns", number(cut->stall_ns)},
        {"scanned", json_boolean(cut->flags & CUT_SCANNED)},
        {"audited", json_boolean(cut->flags & CUT_AUDITED)},
        {"pre_copied", json_boolean(cut->flags & CUT_PRE_COPIED)},
        {"streamed", json_boolean(cut->flags & CUT_STREAMED)},
        {NULL, NULL},
    };
    return extend(json_object(), fields);
}

static json_t *epochs(const struct member_view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->epoch_count; i++) {
        json_t *epoch = epoch_object(&view->epochs[i]);
        if (&view->epochs[i] == view->detailed)
            epoch = EXTEND(epoch, {"extents", extents(view)});
        array = append(array, epoch);
    }
    return array;
}

static json_t *branches(const struct member_view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->branch_count; i++) {
        const struct log_branch *branch = &view->branches[i];
        const struct field fields[] = {
            {"number", number(branch->generation)},
            {"parent", number(branch->parent_epoch)},
            {"time_ns", number(branch->wall_ns)},
            {"device", string(branch->info.device_name)},
            {"compute_capability", number(branch->info.compute_capability)},
            {"bytes", number(branch->file_bytes)},
            {"tail_bytes", number(branch->tail_bytes)},
            {"torn", string(branch->torn)},
            {NULL, NULL},
        };
        array = append(array, extend(json_object(), fields));
    }
    return array;
}

static json_t *kernels(const struct member_view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->kernels.count; i++) {
        const struct kernel_view *kernel = &view->kernels.items[i];
        array = append(array, OBJECT({"name", string(kernel->name)},
                                     {"tracked", json_boolean(!kernel->reason)},
                                     {"reason", string(kernel->reason)}));
    }
    return array;
}

static json_t *member_in_brief(const struct member_view *view)
{
    const struct member_status *status = &view->member->status;
    bool running = status->state == MEMBER_RUNNING;
    const struct field fields[] = {
        {"name", string(view->member->name)},
        {"path", string(view->member->folder)},
        {"state", string(state_name(status->state))},
        {"pid", number_if(running, (uint64_t)status->program_pid)},
        {"daemon_pid", number_if(running, (uint64_t)status->daemon_pid)},
        {"problem", problem(view->problem_code, &view->problem)},
        {"restore_epoch", view->restore_epoch ? number(view->restore_epoch->number) : json_null()},
        {"epochs", number(view->epoch_count)},
        {NULL, NULL},
    };
    return extend(json_object(), fields);
}

static json_t *member_in_full(const struct member_view *view)
{
    const struct log_branch *branch = view->newest_branch;
    const struct field fields[] = {
        {"device", branch ? string(branch->info.device_name) : json_null()},
        {"tape_bytes", number(view->newest_epoch ? view->newest_epoch->total_tape_bytes : 0)},
        {"protection_ended", string(view->protection_ended)},
        {"kernels", kernels(view)},
        {"branches", branches(view)},
        {"epochs", epochs(view)},
        {NULL, NULL},
    };
    return extend(member_in_brief(view), fields);
}

static json_t *run_object(const struct run_view *view,
                          json_t *(*member_object)(const struct member_view *))
{
    const struct catalog_run *run = view->run;
    json_t *members = json_array();
    for (size_t i = 0; i < run->member_count; i++)
        members = append(members, member_object(&view->members[i]));

    const struct field fields[] = {
        {"name", string(run->name)},
        {"id", string(run_id(run))},
        {"path", string(run->folder)},
        {"state", string(state_name(run->state))},
        {"problem", problem(run->problem_code, &run->problem)},
        {"command", strings(run->command)},
        {"directory", string(run->working_directory)},
        {"settings", strings(run->settings)},
        {"start_time_ns", number_if(run->problem_code == 0, run->start_wall_ns)},
        {"last_epoch_time_ns", number_if(view->epoch_count > 0, view->last_epoch_wall_ns)},
        {"disk_bytes", number(view->disk_bytes)},
        {"epochs", number(view->epoch_count)},
        {"members", members},
        {NULL, NULL},
    };
    return extend(json_object(), fields);
}

static json_t *runs_in_brief(const struct view *view)
{
    json_t *array = json_array();
    for (size_t i = 0; i < view->run_count; i++)
        array = append(array, run_object(&view->runs[i], member_in_brief));
    return array;
}

/* Only ASCII, so that the output is inert on a terminal too. */
static int print(json_t *document)
{
    char *text = document ? json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII) : NULL;
    json_decref(document);
    if (!text)
        return -ENOMEM;
    puts(text);
    free(text);
    return 0;
}

static int list(const struct view *view)
{
    return print(OBJECT({"runs", runs_in_brief(view)}));
}

static int show(const struct run_view *run)
{
    return print(run_object(run, member_in_full));
}

static int verify(const struct view *view)
{
    bool sound = true;
    for (size_t i = 0; i < view->run_count; i++)
        sound &= view_problem(&view->runs[i], NULL) == 0;
    return print(OBJECT({"ok", json_boolean(sound)}, {"runs", runs_in_brief(view)}));
}

const struct report_format report_json = {.list = list, .show = show, .verify = verify};
