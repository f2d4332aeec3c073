/* Lays the extents of all the epochs out in rows, then adds each logged run of pages to its cells.
 * It reads no page's bytes. */
#include "restore/inspect/heat.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/progress.h"
#include "common/util.h"
#include "logger/format.h"

struct place {
    uint64_t extent, pages;
    char *region;        /* or NULL */
    size_t band_row;     /* the band's first */
    uint64_t first_page; /* within the band */
};

struct survey {
    struct heat *heat;
    const struct log *log;
    const struct heat_limits *limits;
    ARRAY(struct place) places; /* by rising id */
    size_t places_per_band;
    uint64_t pages_per_row;
    size_t column;
    struct progress progress;
};

static int list_epochs(struct survey *survey)
{
    struct heat *heat = survey->heat;
    const struct log_epoch *epoch = survey->limits->last;
    for (; epoch && epoch->number >= survey->limits->first;
         epoch = log_find_epoch(survey->log, epoch->parent))
        if (ARRAY_PUSH(&heat->epochs, epoch) < 0)
            return -ENOMEM;
    for (size_t low = 0, high = heat->epochs.count; low + 1 < high; low++) {
        epoch = heat->epochs.items[low];
        heat->epochs.items[low] = heat->epochs.items[--high];
        heat->epochs.items[high] = epoch;
    }
    heat->epochs_per_column = divide_up(heat->epochs.count, survey->limits->columns);
    heat->columns = divide_up(heat->epochs.count, heat->epochs_per_column);
    return 0;
}

/* The index of the first place whose extent is not below this one. */
static size_t place_index(const struct survey *survey, uint64_t extent)
{
    size_t low = 0, high = survey->places.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (survey->places.items[middle].extent < extent)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct place *find_place(const struct survey *survey, uint64_t extent)
{
    size_t index = place_index(survey, extent);
    bool is_there = index < survey->places.count && survey->places.items[index].extent == extent;
    return is_there ? &survey->places.items[index] : NULL;
}

static int add_place(struct survey *survey, const struct log_extent *extent, const char *region)
{
    size_t index = place_index(survey, extent->id);
    if (ARRAY_RESERVE(&survey->places, survey->places.count + 1) < 0)
        return -ENOMEM;
    struct place *place = &survey->places.items[index];
    memmove(place + 1, place, (survey->places.count++ - index) * sizeof *place);
    *place = (struct place){.extent = extent->id,
                            .pages = extent_page_count(extent),
                            .region = region ? strdup(region) : NULL};
    return region && !place->region ? -ENOMEM : 0;
}

static int list_places(struct survey *survey, struct error *error)
{
    struct contents contents = {0};
    uint64_t only = survey->limits->extent;
    int status = 0;
    for (size_t i = 0; status == 0 && i < survey->heat->epochs.count; i++) {
        status = contents_read(&contents, survey->log, survey->heat->epochs.items[i], error);
        for (size_t e = 0; status == 0 && e < contents.extent_count; e++) {
            const struct log_extent *extent = &contents.extents[e];
            if ((!only || extent->id == only) && !find_place(survey, extent->id))
                status = add_place(survey, extent, contents_name_of(&contents, extent->id));
        }
    }
    contents_release(&contents);
    return status;
}

static int add_band(struct survey *survey, struct place *places, size_t count)
{
    struct heat_row row = {.first_extent = places[0].extent,
                           .last_extent = places[count - 1].extent};
    if (count > 1 && places->region)
        snprintf(row.name, sizeof row.name, "%.200s +%zu", places->region, count - 1);
    else if (count > 1)
        snprintf(row.name, sizeof row.name, "extents %" PRIu64 "-%" PRIu64, row.first_extent,
                 row.last_extent);
    else if (places->region)
        snprintf(row.name, sizeof row.name, "%s", places->region);
    else
        snprintf(row.name, sizeof row.name, "extent %" PRIu64, row.first_extent);

    uint64_t pages = 0;
    for (size_t i = 0; i < count; pages += places[i++].pages) {
        places[i].band_row = survey->heat->rows.count;
        places[i].first_page = pages;
    }
    for (; row.first_page < pages; row.first_page += row.pages) {
        row.pages = min_u64(survey->pages_per_row, pages - row.first_page);
        if (ARRAY_PUSH(&survey->heat->rows, row) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Every band gets a row, so that a small, busy extent shows beside a huge one. Rows then take the
 * smallest power of two of pages that fits the limit. */
static int lay_out(struct survey *survey)
{
    size_t count = survey->places.count, most_rows = survey->limits->rows;
    uint64_t pages = 0;
    for (size_t i = 0; i < count; i++)
        pages += survey->places.items[i].pages;
    survey->places_per_band = divide_up(count, most_rows - most_rows / 8);
    survey->pages_per_row = 1;
    while (survey->pages_per_row * most_rows < pages)
        survey->pages_per_row *= 2;

    for (;; survey->pages_per_row *= 2) {
        survey->heat->rows.count = 0;
        for (size_t i = 0; i < count; i += survey->places_per_band)
            if (add_band(survey, &survey->places.items[i],
                         min_u64(survey->places_per_band, count - i)) < 0)
                return -ENOMEM;
        if (survey->heat->rows.count <= most_rows)
            return 0;
    }
}

static int by_id(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return (a->extent > b->extent) - (a->extent < b->extent);
}

static int by_name(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return strverscmp(a->region ?: "", b->region ?: "") ?: by_id(a, b);
}

/* A region's id is a hash, which would scatter a model's layers. */
static int lay_out_by_name(struct survey *survey)
{
    if (survey->places.count == 0)
        return 0;
    qsort(survey->places.items, survey->places.count, sizeof(struct place), by_name);
    int status = lay_out(survey);
    qsort(survey->places.items, survey->places.count, sizeof(struct place), by_id);
    return status;
}

static int count_run(void *context, const struct log_run *run)
{
    const struct survey *survey = context;
    const struct place *place = find_place(survey, run->extent->id);
    if (!place)
        return 0;
    uint64_t end = place->first_page + min_u64(run->first_page + run->page_count, place->pages);
    for (uint64_t page = place->first_page + run->first_page, next; page < end; page = next) {
        next = min_u64(round_up(page + 1, survey->pages_per_row), end);
        size_t row = place->band_row + page / survey->pages_per_row;
        survey->heat->logged_pages[row * survey->heat->columns + survey->column] += next - page;
    }
    return 0;
}

static int count_pages(struct survey *survey, struct error *error)
{
    struct heat *heat = survey->heat;
    heat->logged_pages = calloc(heat->rows.count * heat->columns + 1, sizeof *heat->logged_pages);
    int status = heat->logged_pages ? 0 : -ENOMEM;
    progress_begin(&survey->progress, "mapping", "epochs", heat->epochs.count);
    for (size_t i = 0; status == 0 && i < heat->epochs.count; i++) {
        survey->column = i / heat->epochs_per_column;
        const struct log_epoch *epoch = heat->epochs.items[i];
        status = log_list_changes(survey->log, epoch->parent, epoch, count_run, survey, error);
        progress_add(&survey->progress, 1);
    }
    progress_end(&survey->progress);
    return status;
}

int heat_measure(struct heat *heat, const struct log *log, const struct heat_limits *limits,
                 struct error *error)
{
    *heat = (struct heat){0};
    struct survey survey = {.heat = heat, .log = log, .limits = limits};
    int status = list_epochs(&survey);
    if (status == 0)
        status = list_places(&survey, error);
    if (status == 0)
        status = lay_out_by_name(&survey);
    if (status == 0)
        status = count_pages(&survey, error);
    for (size_t i = 0; i < survey.places.count; i++)
        free(survey.places.items[i].region);
    free(survey.places.items);
    return status;
}

void heat_release(struct heat *heat)
{
    free(heat->logged_pages);
    free(heat->rows.items);
    free(heat->epochs.items);
}

double heat_share(const struct heat *heat, size_t row, size_t column)
{
    uint64_t epochs =
        min_u64(heat->epochs_per_column, heat->epochs.count - column * heat->epochs_per_column);
    return (double)heat->logged_pages[row * heat->columns + column] /
           (double)(epochs * heat->rows.items[row].pages);
}
