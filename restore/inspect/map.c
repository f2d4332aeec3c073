/* pkft-inspect map: which pages changed when, as text, as JSON, or as a page that draws the JSON.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "restore/inspect/json.h"
#include "restore/inspect/map_text.h"
#include "restore/inspect/output.h"
#include "restore/inspect/pick.h"
#include "restore/inspect/verbs.h"

#define PLACEHOLDER "@DATA@"

/* About what a screen can show, whatever the size of the log. */
enum {
    DOCUMENT_ROWS = 400,
    DOCUMENT_COLUMNS = 1000
};

extern const char page_html[];

static json_t *epoch_object(const struct log_epoch *epoch)
{
    const struct field fields[] = {
        {"number", as_number(epoch->number)},
        {"step", as_number_if(has_step(epoch), epoch->cut.step)},
        {"branch", as_number(epoch->branch->generation)},
        {"restorable", json_boolean(!epoch->unrestorable)},
        {"time_ns", as_number(epoch->wall_ns)},
        {"bytes", as_number(epoch->logged_bytes)},
        {"data_pages", as_number(epoch->data_pages)},
        {"zero_pages", as_number(epoch->zero_pages)},
        {"protected_bytes", as_number(epoch->protected_bytes)},
        {"stall_ns", as_number(epoch->cut.stall_ns)},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

static json_t *row_object(const struct heat *heat, size_t index)
{
    const struct heat_row *row = &heat->rows.items[index];
    const struct field fields[] = {
        {"name", as_string(row->name)},
        {"first_extent", as_extent_id(row->first_extent)},
        {"last_extent", as_extent_id(row->last_extent)},
        {"offset", as_number(row->first_page * PAGE_BYTES)},
        {"pages", as_number(row->pages)},
        {"logged_pages", as_numbers(&heat->logged_pages[index * heat->columns], heat->columns)},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

static json_t *document(const struct member_view *member, const struct heat *heat)
{
    json_t *epochs = json_array(), *rows = json_array();
    for (size_t i = 0; i < heat->epochs.count; i++)
        epochs = as_appended(epochs, epoch_object(heat->epochs.items[i]));
    for (size_t i = 0; i < heat->rows.count; i++)
        rows = as_appended(rows, row_object(heat, i));
    const struct field fields[] = {
        {"run", as_string(run_id(member->run))},
        {"member", as_string(member->member->name)},
        {"command", as_strings(member->run->command)},
        {"page_bytes", as_number(PAGE_BYTES)},
        {"epochs_per_column", as_number(heat->epochs_per_column)},
        {"epochs", epochs},
        {"rows", rows},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

/* With no '<' in it, the JSON can neither end its script element nor open a comment. */
static void write_page(FILE *stream, const char *json)
{
    const char *placeholder = strstr(page_html, PLACEHOLDER);
    fwrite(page_html, 1, (size_t)(placeholder - page_html), stream);
    for (; *json; json++)
        if (*json == '<')
            fputs("\\u003c", stream);
        else
            putc_unlocked(*json, stream);
    fputs(placeholder + strlen(PLACEHOLDER), stream);
}

static int save_page(const struct member_view *member, const struct heat *heat, const char *path,
                     struct error *error)
{
    json_t *data = document(member, heat);
    char *json = data ? json_dumps(data, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
    json_decref(data);
    struct output output;
    int status = json ? output_open(&output, path, member->run->folder, error) : -ENOMEM;
    if (status == 0) {
        write_page(output.stream, json);
        status = output_close(&output, 0, error);
    }
    free(json);
    return status;
}

static int read_limits(const struct member_view *member, const struct request *request,
                       struct heat_limits *limits, struct error *error)
{
    *limits = (struct heat_limits){
        .first = request->numbers[ASK_FROM], .rows = DOCUMENT_ROWS, .columns = DOCUMENT_COLUMNS};
    if (!request->json && !request->texts[ASK_HTML])
        map_text_limit(limits);
    int status = pick_epoch(member, request->numbers[ASK_TO] ?: view_last_epoch(member)->number,
                            &limits->last, error);
    if (status < 0)
        return status;
    if (limits->first > limits->last->number)
        return USAGE_ERROR(error, "--from is after epoch %" PRIu64 ", where the map ends",
                           limits->last->number);

    struct contents contents = {0};
    const struct log_extent *extent = NULL;
    status = contents_read(&contents, member->log, limits->last, error);
    if (status == 0)
        status = pick_extent(&contents, request, &extent, error);
    limits->extent = extent ? extent->id : 0;
    contents_release(&contents);
    return status;
}

int map_member(const struct member_view *member, const struct request *request, struct error *error)
{
    struct heat_limits limits;
    struct heat heat = {0};
    int status = read_limits(member, request, &limits, error);
    if (status == 0)
        status = heat_measure(&heat, member->log, &limits, error);
    if (status == 0 && request->texts[ASK_HTML])
        status = save_page(member, &heat, request->texts[ASK_HTML], error);
    else if (status == 0)
        status =
            request->json ? print_json(document(member, &heat)) : map_text_print(&heat, &limits);
    heat_release(&heat);
    return status;
}
