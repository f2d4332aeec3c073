/* pkft-inspect's output for people. Its wording may change; programs should read the JSON. */
#include <inttypes.h>
#include <stdio.h>

#include "restore/inspect/report.h"
#include "restore/inspect/table.h"
#include "restore/text.h"

#define INDENT "  "

/* How much of a long list is shown. */
enum {
    FIRST_EPOCHS = 5,
    LAST_EPOCHS = 10,
    OPAQUE_KERNELS = 10,
};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void add_run(struct table *table, const struct run_view *view)
{
    table_add(table, "%s", run_id(view->run));
    table_add(table, "%s%s", state_name(view->run->state),
              view_problem(view, NULL) < 0 ? ", unreadable" : "");
    table_add(table, "%zu", view->run->member_count);
    table_add(table, "%" PRIu64, view->epoch_count);
    if (view->epoch_count)
        table_add(table, "%s ago", format_age(view->last_epoch_wall_ns).text);
    else
        table_add(table, "-");
    table_add(table, "%s", format_size(view->disk_bytes).text);

    struct buffer command = {0};
    text_append_command(&command, view->run->command);
    table_add(table, "%s", command.failed ? "" : command.bytes);
    buffer_release(&command);
}

static int list(const struct view *view)
{
    static const char *const headings[] = {"RUN",         "STATE", ">MEMBERS", ">EPOCHS",
                                           ">LAST EPOCH", ">SIZE", "COMMAND",  NULL};
    struct table table = {.headings = headings};
    for (size_t i = 0; i < view->run_count; i++)
        add_run(&table, &view->runs[i]);
    return view->run_count ? table_print(&table, "") : 0;
}

static void add_epoch(struct table *table, const struct log_epoch *epoch)
{
    table_add(table, "%" PRIu64, epoch->number);
    if (epoch->parent)
        table_add(table, "%" PRIu64, epoch->parent);
    else
        table_add(table, "-");
    table_add(table, "%" PRIu64, has_step(epoch) ? epoch->cut.step : epoch->cut.launches);
    if (has_step(epoch))
        table_add(table, "%s", format_size(epoch->blob_bytes).text);
    else
        table_add(table, "%" PRIu64, epoch->cut.calls);
    table_add(table, "%" PRIu64, epoch->data_pages);
    table_add(table, "%s", format_size(epoch->logged_bytes).text);
    table_add(table, "%s", format_duration(epoch->cut.stall_ns).text);
    if (epoch->unrestorable)
        table_add(table, "no: %s", epoch->unrestorable);
    else
        table_add(table, "yes");
}

static bool is_listed(const struct member_view *view, size_t index)
{
    const struct log_epoch *epoch = &view->epochs[index];
    return index < FIRST_EPOCHS || index + LAST_EPOCHS >= view->epoch_count ||
           epoch == view->detailed || epoch == view->restore_epoch;
}

static int show_epochs(const struct member_view *view)
{
    bool has_steps = has_step(view->newest_epoch);
    const char *const headings[] = {">EPOCH",
                                    ">PARENT",
                                    has_steps ? ">STEP" : ">LAUNCHES",
                                    has_steps ? ">BLOB" : ">CALLS",
                                    ">PAGES",
                                    ">BYTES",
                                    ">STALL",
                                    "RESTORABLE",
                                    NULL};
    struct table table = {.headings = headings};
    size_t passed = 0;
    for (size_t i = 0; i < view->epoch_count; i++) {
        if (!is_listed(view, i)) {
            passed++;
            continue;
        }
        if (passed) {
            for (size_t column = 0; headings[column + 1]; column++)
                table_add(&table, "...");
            table_add(&table, "(%zu more, in --json)", passed);
        }
        passed = 0;
        add_epoch(&table, &view->epochs[i]);
    }
    putchar('\n');
    return table_print(&table, INDENT);
}

static int show_extents(const struct member_view *view)
{
    static const char *const headings[] = {">EXTENT", ">ADDRESS", ">LENGTH",
                                           ">DEVICE", "KIND",     NULL};
    struct table table = {.headings = headings};
    for (size_t i = 0; i < view->contents.extent_count; i++) {
        const struct log_extent *extent = &view->contents.extents[i];
        table_add(&table, "%" PRIu64, extent->id);
        table_add(&table, "0x%" PRIx64, extent->address);
        table_add(&table, "%s", format_size(extent->length).text);
        table_add(&table, "%" PRIu32, extent->device);
        const char *region = contents_name_of(&view->contents, extent->id);
        table_add(&table, "%s%s%s", extent_kind_name(extent->kind), region ? " " : "",
                  region ?: "");
    }
    printf("\n" INDENT "Extents at epoch %" PRIu64 ":\n", view->detailed->number);
    return table_print(&table, INDENT);
}

static int show_regions(const struct contents *contents)
{
    static const char *const headings[] = {"REGION", "KIND", ">LENGTH", "TAG", NULL};
    struct table table = {.headings = headings};
    for (size_t i = 0; i < contents->region_count; i++) {
        const struct log_region *region = &contents->regions[i];
        table_add(&table, "%s", region->name);
        table_add(&table, "%s", region_kind_name(region->kind));
        table_add(&table, "%s", format_size(region->length).text);
        table_add(&table, "%s", *region->tag ? region->tag : "-");
    }
    printf("\n" INDENT "Regions at epoch %" PRIu64 ":\n", contents->epoch->number);
    return table_print(&table, INDENT);
}

static void show_kernels(const struct member_view *view)
{
    size_t opaque = 0;
    for (size_t i = 0; i < view->kernels.count; i++)
        opaque += view->kernels.items[i].reason != NULL;
    print_line(INDENT "Kernels:    %zu tracked, %zu opaque", view->kernels.count - opaque, opaque);
    for (size_t i = 0; i < view->kernels.count; i++)
        if (view->kernels.items[i].is_resumable)
            print_line(INDENT "  resumable: %s", view->kernels.items[i].name);

    size_t shown = 0;
    for (size_t i = 0; i < view->kernels.count && shown < OPAQUE_KERNELS; i++) {
        const struct kernel_view *kernel = &view->kernels.items[i];
        if (!kernel->reason)
            continue;
        print_line(INDENT "  opaque:   %s (%s)", kernel->name, kernel->reason);
        shown++;
    }
    if (shown < opaque)
        print_line(INDENT "  opaque:   %zu more, in --json", opaque - shown);
}

static void show_branch(const struct log_branch *branch)
{
    char origin[48] = "the start";
    if (branch->parent_epoch)
        snprintf(origin, sizeof origin, "epoch %" PRIu64, branch->parent_epoch);
    print_line(INDENT "Branch:     %" PRIu64 ", from %s, begun %s ago, %s", branch->generation,
               origin, format_age(branch->wall_ns).text, format_size(branch->file_bytes).text);
    if (branch->torn)
        print_line(INDENT "  torn:     %s", branch->torn);
}

static void show_state(const struct member_view *view)
{
    const struct member_status *status = &view->member->status;
    print_line("Member %s (%s)", view->member->name, state_name(status->state));
    if (status->state == MEMBER_RUNNING)
        print_line(INDENT "Process:    %d%s, logged by pkft-logd %d", status->program_pid,
                   status->program_alive ? "" : " (ended)", status->daemon_pid);
    if (view->problem_code < 0)
        print_line(INDENT "Problem:    %s", view->problem.text);
    if (view->newest_branch) {
        uint32_t capability = view->newest_branch->info.compute_capability;
        print_line(INDENT "Mode:       %s", view_mode_name(view));
        print_line(INDENT "Device:     %s, compute capability %u.%u",
                   view->newest_branch->info.device_name, capability / 10, capability % 10);
    }
    if (view->newest_epoch) {
        const struct log_epoch *epoch = view->newest_epoch;
        print_line(INDENT "Protected:  %s in %" PRIu64 " extent%s",
                   format_size(epoch->protected_bytes).text, epoch->extent_count,
                   plural(epoch->extent_count));
        if (!has_step(epoch))
            print_line(INDENT "Tape:       %s", format_size(epoch->total_tape_bytes).text);
    }
}

static void show_restore(const struct member_view *view)
{
    const struct log_epoch *epoch = view->restore_epoch;
    if (view->protection_ended)
        print_line(INDENT "Protection ended: %s", view->protection_ended);
    if (log_loss(view->log))
        print_line(INDENT "Lost:       %s", log_loss(view->log));
    if (!epoch) {
        print_line(INDENT "Restorable: no epoch (%s)", view->no_restore.text);
        return;
    }
    print_line(INDENT "Restorable: epoch %" PRIu64 ", taken %s ago", epoch->number,
               format_age(epoch->wall_ns).text);
    if (!has_step(epoch))
        print_line(INDENT "Replay:     up to about %s", format_duration(view->replay_ns).text);
    if (view->audited_epoch)
        print_line(INDENT "Audit:      passed up to epoch %" PRIu64, view->audited_epoch);
    else
        print_line(INDENT "Audit:      no epoch is known to have passed yet");
}

static int show_member(const struct member_view *view)
{
    putchar('\n');
    show_state(view);
    if (!view->log)
        return 0;

    show_kernels(view);
    for (size_t i = 0; i < view->branch_count; i++)
        show_branch(&view->branches[i]);
    show_restore(view);

    int status = view->epoch_count ? show_epochs(view) : 0;
    if (status == 0 && view->contents.region_count)
        status = show_regions(&view->contents);
    return status == 0 && view->detailed ? show_extents(view) : status;
}

static void show_words(const char *label, char *const *words)
{
    struct buffer text = {0};
    text_append_command(&text, words);
    if (text.length)
        print_line(INDENT "%-11s %s", label, text.bytes);
    buffer_release(&text);
}

static int show(const struct run_view *view)
{
    const struct catalog_run *run = view->run;
    print_line("Run %s (%s)", run_id(run), state_name(run->state));
    print_line(INDENT "Log:        %s, %s", run->folder, format_size(view->disk_bytes).text);
    if (view->medium.kind)
        print_line(INDENT "Storage:    %s; survives %s", view->medium.kind, view->medium.survives);
    if (run->problem_code < 0) {
        print_line(INDENT "Problem:    %s", run->problem.text);
    } else {
        print_line(INDENT "Started:    %s ago", format_age(run->start_wall_ns).text);
        show_words("Command:", run->command);
        print_line(INDENT "Directory:  %s", run->working_directory);
        show_words("Settings:", run->settings);
    }

    int status = 0;
    for (size_t i = 0; status == 0 && i < run->member_count; i++)
        status = show_member(&view->members[i]);
    return status;
}

static void print_verdict(const struct catalog_run *run, const struct member_view *view,
                          bool quickly)
{
    if (view->problem_code < 0) {
        print_line("%s/%s: FAILED: %s", run_id(run), view->member->name, view->problem.text);
        return;
    }
    print_line("%s/%s: ok, %zu epoch%s verified%s", run_id(run), view->member->name,
               view->epoch_count, plural(view->epoch_count),
               quickly ? ", without pages and tape" : "");
    if (log_loss(view->log))
        print_line(INDENT "%s", log_loss(view->log));
    for (size_t i = 0; i < view->branch_count; i++)
        if (view->branches[i].torn)
            print_line(INDENT "an uncommitted tail is unreadable: %s", view->branches[i].torn);
}

static int verify(const struct view *view)
{
    for (size_t i = 0; i < view->run_count; i++) {
        const struct catalog_run *run = view->runs[i].run;
        if (run->problem_code < 0)
            print_line("%s: FAILED: %s", run_id(run), run->problem.text);
        else if (run->member_count == 0)
            print_line("%s: ok, no member", run_id(run));
        for (size_t m = 0; m < run->member_count; m++)
            print_verdict(run, &view->runs[i].members[m], view->verified_quickly);
    }
    return 0;
}

const struct report_format report_text = {.list = list, .show = show, .verify = verify};
