/* pkft-inspect diff: the pages whose bytes differ between two epochs. Only pages that were logged
 * between the two are read, and one that was changed back is no difference. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/checksum.h"
#include "common/util.h"
#include "logger/format.h"
#include "restore/inspect/json.h"
#include "restore/inspect/pick.h"
#include "restore/inspect/table.h"
#include "restore/inspect/verbs.h"
#include "restore/text.h"

enum {
    SHOWN_RANGES = 3
};

/* A page's state is one of these, or the checksum of its bytes in the first epoch. */
enum {
    PAGE_SAME,
    PAGE_CHANGED
};

struct difference {
    const struct log_extent *extent;
    const char *region;
    const char *change;
    uint64_t *states; /* of each page; NULL if the extent is in only one of the epochs */
    uint64_t pages;
};

struct comparison {
    struct contents from, to;
    const struct log_extent *only_from, *only_to; /* both NULL for all */
    ARRAY(struct difference) differences;         /* those of `to` first, in its order */
    uint64_t pages;
};

static const struct log_extent *counterpart(const struct contents *other,
                                            const struct log_extent *extent)
{
    const struct log_extent *found = contents_extent(other, extent->id);
    return found && found->length == extent->length ? found : NULL;
}

static int list_extents(struct comparison *comparison)
{
    const struct contents *from = &comparison->from, *to = &comparison->to;
    if (ARRAY_RESERVE(&comparison->differences, from->extent_count + to->extent_count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < to->extent_count + from->extent_count; i++) {
        bool is_old = i >= to->extent_count;
        const struct log_extent *extent =
            is_old ? &from->extents[i - to->extent_count] : &to->extents[i];
        bool is_in_both = counterpart(is_old ? to : from, extent);
        if (is_old && is_in_both)
            continue;
        struct difference *difference =
            &comparison->differences.items[comparison->differences.count++];
        *difference =
            (struct difference){.extent = extent,
                                .region = contents_name_of(is_old ? from : to, extent->id),
                                .change = is_old ? "removed" : "added"};
        if (!is_in_both)
            continue;
        difference->change = "changed";
        difference->states = calloc(extent_page_count(extent), sizeof *difference->states);
        if (!difference->states)
            return -ENOMEM;
    }
    return 0;
}

static uint64_t *state_of(const struct comparison *comparison, const struct log_page *page)
{
    const struct log_extent *extent = counterpart(&comparison->to, page->extent);
    uint64_t *states =
        extent ? comparison->differences.items[extent - comparison->to.extents].states : NULL;
    return states ? &states[page->page] : NULL;
}

static uint64_t page_checksum(const struct log_page *page)
{
    static const char zeros[PAGE_BYTES];
    return max_u64(checksum(page->bytes ?: zeros, PAGE_BYTES, 0), PAGE_CHANGED + 1);
}

static int note_page(void *comparison, const struct log_page *page)
{
    uint64_t *state = state_of(comparison, page);
    if (state)
        *state = page_checksum(page);
    return 0;
}

static int compare_page(void *comparison, const struct log_page *page)
{
    uint64_t *state = state_of(comparison, page);
    if (state)
        *state = *state == page_checksum(page) ? PAGE_SAME : PAGE_CHANGED;
    return 0;
}

/* Moves `range`, which starts zeroed, to the next stretch of bytes in pages that differ. */
static bool next_range(const struct difference *difference, struct log_range *range)
{
    uint64_t count = extent_page_count(difference->extent);
    uint64_t first = divide_up(range->offset + range->length, PAGE_BYTES);
    while (first < count && difference->states && difference->states[first] == PAGE_SAME)
        first++;
    uint64_t end = first;
    while (end < count && (!difference->states || difference->states[end] != PAGE_SAME))
        end++;
    if (first == end)
        return false;
    range->offset = first * PAGE_BYTES;
    range->length = min_u64(end * PAGE_BYTES, difference->extent->length) - range->offset;
    return true;
}

static void count_pages(struct comparison *comparison)
{
    bool wants_all = !comparison->only_from && !comparison->only_to;
    for (size_t i = 0; i < comparison->differences.count; i++) {
        struct difference *difference = &comparison->differences.items[i];
        bool is_wanted = wants_all || difference->extent == comparison->only_from ||
                         difference->extent == comparison->only_to;
        for (struct log_range range = {0}; is_wanted && next_range(difference, &range);)
            difference->pages += divide_up(range.length, PAGE_BYTES);
        comparison->pages += difference->pages;
    }
}

static int compare(struct comparison *comparison, const struct log *log, struct error *error)
{
    const struct log_epoch *from = comparison->from.epoch, *to = comparison->to.epoch;
    int status = list_extents(comparison);
    if (status == 0)
        status = log_read_changes(log, to->number, from, note_page, comparison, error);
    if (status == 0)
        status = log_read_changes(log, from->number, to, compare_page, comparison, error);
    if (status == 0)
        count_pages(comparison);
    return status;
}

static json_t *difference_object(const struct difference *difference)
{
    json_t *ranges = json_array();
    for (struct log_range range = {0}; next_range(difference, &range);)
        ranges = as_appended(ranges, OBJECT({"offset", as_number(range.offset)},
                                            {"length", as_number(range.length)}));
    const struct field fields[] = {
        {"id", as_extent_id(difference->extent->id)},
        {"region", as_string(difference->region)},
        {"length", as_number(difference->extent->length)},
        {"change", as_string(difference->change)},
        {"pages", as_number(difference->pages)},
        {"ranges", ranges},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

static int print_as_json(const struct comparison *comparison)
{
    json_t *extents = json_array();
    for (size_t i = 0; i < comparison->differences.count; i++)
        if (comparison->differences.items[i].pages)
            extents = as_appended(extents, difference_object(&comparison->differences.items[i]));
    return print_json(OBJECT({"from", as_number(comparison->from.epoch->number)},
                             {"to", as_number(comparison->to.epoch->number)},
                             {"pages", as_number(comparison->pages)}, {"extents", extents}));
}

static void add_difference(struct table *table, const struct difference *difference)
{
    if (difference->region)
        table_add(table, "%s", difference->region);
    else
        table_add(table, "extent %" PRIu64, difference->extent->id);
    table_add(table, "%s", format_size(difference->extent->length).text);
    table_add(table, "%s", difference->change);
    table_add(table, "%" PRIu64, difference->pages);

    struct buffer ranges = {0};
    uint64_t count = 0;
    for (struct log_range range = {0}; next_range(difference, &range); count++)
        if (count < SHOWN_RANGES)
            buffer_printf(&ranges, "%s0x%" PRIx64 "-0x%" PRIx64, count ? ", " : "", range.offset,
                          range.offset + range.length);
    if (count > SHOWN_RANGES)
        buffer_printf(&ranges, " (%" PRIu64 " more, in --json)", count - SHOWN_RANGES);
    table_add(table, "%s", ranges.failed ? "" : ranges.bytes);
    buffer_release(&ranges);
}

static int print_as_text(const struct comparison *comparison)
{
    static const char *const headings[] = {"MEMORY", ">LENGTH", "CHANGE",
                                           ">PAGES", "OFFSETS", NULL};
    print_line("Epoch %" PRIu64 " to epoch %" PRIu64 ": %" PRIu64 " page%s, %s",
               comparison->from.epoch->number, comparison->to.epoch->number, comparison->pages,
               comparison->pages == 1 ? " differs" : "s differ",
               format_size(comparison->pages * PAGE_BYTES).text);
    struct table table = {.headings = headings};
    for (size_t i = 0; i < comparison->differences.count; i++)
        if (comparison->differences.items[i].pages)
            add_difference(&table, &comparison->differences.items[i]);
    return comparison->pages ? table_print(&table, "  ") : 0;
}

static int read_epochs(struct comparison *comparison, const struct member_view *member,
                       const struct request *request, struct error *error)
{
    const struct log_epoch *from, *to;
    int status =
        pick_epoch(member, request->numbers[ASK_TO] ?: view_last_epoch(member)->number, &to, error);
    if (status < 0)
        return status;
    uint64_t first = request->numbers[ASK_FROM] ?: to->parent;
    if (first == 0) {
        error_set(error, -ENOENT,
                  "epoch %" PRIu64 " builds on no other; give one to compare it with, as --from",
                  to->number);
        return -ENOENT;
    }
    status = pick_epoch(member, first, &from, error);
    if (status == 0)
        status = contents_read(&comparison->from, member->log, from, error);
    return status < 0 ? status : contents_read(&comparison->to, member->log, to, error);
}

/* It is enough that one of the epochs has what was asked for. */
static int pick_extents(struct comparison *comparison, const struct request *request,
                        struct error *error)
{
    pick_extent(&comparison->from, request, &comparison->only_from, NULL);
    int status = pick_extent(&comparison->to, request, &comparison->only_to, error);
    return comparison->only_from ? 0 : status;
}

int diff_member(const struct member_view *member, const struct request *request,
                struct error *error)
{
    struct comparison comparison = {0};
    int status = read_epochs(&comparison, member, request, error);
    if (status == 0)
        status = pick_extents(&comparison, request, error);
    if (status == 0)
        status = compare(&comparison, member->log, error);
    if (status == 0)
        status = request->json ? print_as_json(&comparison) : print_as_text(&comparison);

    for (size_t i = 0; i < comparison.differences.count; i++)
        free(comparison.differences.items[i].states);
    free(comparison.differences.items);
    contents_release(&comparison.from);
    contents_release(&comparison.to);
    return status;
}
